"""A project that holds only Django's admin: its settings, and `python django_site.py DATABASE` to serve it."""
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.http import JsonResponse
from django.urls import path

settings.configure(
    DEBUG=True,
    SECRET_KEY='benchmark',
    ROOT_URLCONF=__name__,
    STATIC_URL='static/',
    INSTALLED_APPS=[f'django.contrib.{app}' for app in ('admin', 'auth', 'contenttypes', 'sessions', 'messages', 'staticfiles')],
    MIDDLEWARE=[
        'django.middleware.security.SecurityMiddleware',
        'django.contrib.sessions.middleware.SessionMiddleware',
        'django.middleware.common.CommonMiddleware',
        'django.middleware.csrf.CsrfViewMiddleware',
        'django.contrib.auth.middleware.AuthenticationMiddleware',
        'django.contrib.messages.middleware.MessageMiddleware',
        'django.middleware.clickjacking.XFrameOptionsMiddleware',
    ],
    TEMPLATES=[{
        'BACKEND': 'django.template.backends.django.DjangoTemplates',
        'APP_DIRS': True,
        'OPTIONS': {'context_processors': [
            'django.template.context_processors.request',
            'django.contrib.auth.context_processors.auth',
            'django.contrib.messages.context_processors.messages',
        ]},
    }],
    DATABASES={'default': {
        'ENGINE': 'django.db.backends.sqlite3',
        'NAME': sys.argv[1],
        # Workers write at once, which a deferred transaction answers with "database is locked". The disk is not what is measured.
        'OPTIONS': {'transaction_mode': 'IMMEDIATE', 'init_command': 'PRAGMA synchronous=OFF'},
    }},
    # As Django's testing guide advises: the default hasher would take longer than the rest of a flow.
    PASSWORD_HASHERS=['django.contrib.auth.hashers.MD5PasswordHasher'],
    LOGGING={'version': 1, 'disable_existing_loggers': False, 'loggers': {name: {'level': 'ERROR'} for name in ('django.server', 'django.request')}},
)
django.setup()

# Models can be imported only after the setup.
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import user_logged_out
from django.contrib.auth.models import Group, User

sign_outs = []
user_logged_out.connect(lambda user, **_: sign_outs.append(user), weak=False)


def collect(request):
    """Counts the flows finished since the last call, and clears their records so that every contestant gets the same pages."""
    finished = min(Group.objects.filter(name__endswith='-renamed').count(), len(sign_outs))
    Group.objects.exclude(name='Editors').delete()
    LogEntry.objects.all().delete()
    sign_outs.clear()
    return JsonResponse(finished, safe=False)


urlpatterns = [path('admin/', admin.site.urls), path('collect', collect)]

call_command('migrate', verbosity=0)
User.objects.create_superuser('admin', password='correct horse')
# A search says how many results it has only when it leaves something out.
Group.objects.create(name='Editors')
call_command('runserver', '127.0.0.1:0', '--noreload')
