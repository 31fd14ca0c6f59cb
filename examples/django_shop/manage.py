"""A Django project that enqueues in its own transactions. From this folder, with Django installed:

PYTHONPATH=$PWD DJANGO_SETTINGS_MODULE=shop.settings SIRIUS_TASKS_IMPORTS=shop.jobs sirius-tasks up
eval "$(sirius-tasks env)"
python manage.py migrate
python manage.py runserver 127.0.0.1:8080 &
curl --data total=19.90 http://127.0.0.1:8080/orders
python manage.py test
"""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    execute_from_command_line()
