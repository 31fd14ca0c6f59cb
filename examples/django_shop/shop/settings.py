"""The shop's tables and the jobs are in one database. That is what lets them commit together."""

import os

from psycopg2.extensions import parse_dsn

_options = parse_dsn(os.environ["SIRIUS_TASKS_DATABASE_URL"])

DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": _options.pop("dbname"), "OPTIONS": _options}
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
ALLOWED_HOSTS = ["127.0.0.1"]
SECRET_KEY = os.environ["SIRIUS_TASKS_SECRET_KEY"]
