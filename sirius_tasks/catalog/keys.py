"""The names of all Valkey keys. No other module builds or splits a key."""

TEMPLATE_MANIFEST = "template:manifest"
TEMPLATE_REPO_MANIFEST = "template:repo-manifest"
NSE_MANIFEST = "nse:manifest"
NSE_REPO_MANIFEST = "nse:repo-manifest"
SIRIUS_REPOSITORIES = "sirius:agent-templates:repositories"
PROFILE_LIST = "scan:template:list"
SYSTEM_PROFILE_LIST = "scan:system-templates"
PROBE = "sirius-tasks:probe"

_STANDARD = "template:standard:"
_CUSTOM = "template:custom:"
_TEMPLATE_META = "template:meta:"
_TEMPLATE_VERSION = "template:version:"
_SCRIPT = "nse:script:"
_SCRIPT_META = "nse:meta:"

_ENVELOPES = (_STANDARD, _CUSTOM, _SCRIPT)
_PREFIXES = (*_ENVELOPES, _TEMPLATE_META, _TEMPLATE_VERSION, _SCRIPT_META)
_MANIFESTS = (TEMPLATE_MANIFEST, TEMPLATE_REPO_MANIFEST, NSE_MANIFEST, NSE_REPO_MANIFEST)

PATTERNS = {"templates": "template:*", "nse": "nse:*"}
TEMPLATE_META_PATTERN = _TEMPLATE_META + "*"


def canonical_script_id(name: str) -> str:
    """The name without its directory and one trailing `.nse`. Letter case is kept."""
    return name.replace("\\", "/").rpartition("/")[2].removesuffix(".nse")


def template_key(template_id: str, is_custom: bool) -> str:
    return (_CUSTOM if is_custom else _STANDARD) + template_id


def template_meta_key(template_id: str) -> str:
    return _TEMPLATE_META + template_id


def template_version_key(template_id: str) -> str:
    return _TEMPLATE_VERSION + template_id


def script_key(script_id: str) -> str:
    return _SCRIPT + canonical_script_id(script_id)


def script_meta_key(script_id: str) -> str:
    return _SCRIPT_META + canonical_script_id(script_id)


def profile_key(name: str) -> str:
    """Sirius's source calls a scan profile a template."""
    return f"scan:template:{name}"


def marker_key(catalog: str) -> str:
    """The key that names the generation in Valkey. It lies outside the patterns that Sirius lists."""
    return f"sirius-tasks:{catalog}:marker"


def permit_key(catalog: str) -> str:
    return f"sirius-tasks:{catalog}:permit"


def receipt_key(catalog: str, installation: str) -> str:
    return f"sirius-tasks:{catalog}:receipt:{installation}"


def in_contract(key: str) -> bool:
    return key.startswith(_PREFIXES) or key in _MANIFESTS


def is_manifest(key: str) -> bool:
    return key in _MANIFESTS


def is_envelope(key: str) -> bool:
    """Whether the key holds an entry's content. The other keys are derived from these."""
    return key.startswith(_ENVELOPES)


def is_custom(key: str) -> bool:
    return key.startswith(_CUSTOM)


def is_meta(key: str) -> bool:
    return key.startswith((_TEMPLATE_META, _SCRIPT_META))


def id_of(key: str) -> str:
    return key.split(":", 2)[2]


def keys_of_entry(key: str) -> tuple[str, ...]:
    """All the keys that share this key's id."""
    script = key.startswith((_SCRIPT, _SCRIPT_META))
    prefixes = (_SCRIPT, _SCRIPT_META) if script else (_STANDARD, _CUSTOM, _TEMPLATE_META, _TEMPLATE_VERSION)
    return tuple(prefix + id_of(key) for prefix in prefixes)
