"""The HTTP API. Each module here exposes a `blueprint`, and is found by listing the package.

    from sirius_tasks.web.auth import principal, requires   # or `public`
    from sirius_tasks.web.routing import Blueprint
    from sirius_tasks.web.session import db

    blueprint = Blueprint("scans", __name__, url_prefix="/v1")

    @blueprint.get("/scans/<uuid:scan_id>")
    @requires("read", "scan", project_bound=True)
    @blueprint.response(200, ScanSchema)
    def show_scan(scan_id: UUID) -> Scan:
        return services.get_scan(db(), scan_id)

Views are functions. They raise the errors of `core.errors`, and never commit.
"""
