name: django-admin
description: Users log in to Django's admin, add a group and read it back. Django's own count must agree.
layer: real
tags: [flows]

params:
  users: {default: 4, help: How many are logged in at once. Each has its own session.}
  journeys: {default: 100, help: How many groups they add between them.}
  password: {default: correct-horse-battery, help: That of the site's one account.}
  sql: {default: "", help: "A statement to run on the new database, such as a trigger that plants a fault."}

requires:
  python:
    - {name: [django, gunicorn], hint: "In runner's checkout: pip install '.[django]'"}

services:
  site:
    ports: [http]
    command: >-
      ${{ run.python }} -m gunicorn 'django.core.wsgi:get_wsgi_application()'
      --bind ${{ self.addr.http }} --threads ${{ params.users }} --keep-alive 60 --no-control-socket
    ready: {http: "http://${{ self.addr.http }}/admin/login/"}

steps:
  - export:
      DJANGO_SETTINGS_MODULE: adminsite
      DJANGO_SUPERUSER_PASSWORD: ${{ params.password }}
      DATA: ${{ services.site.dir }}
  - run: ${{ run.python }} -m django migrate
  - run: ${{ run.python }} -m django createsuperuser --no-input --username ada --email ada@example.com
  - if: params.sql != ''
    run:
      command: >-
        ${{ run.python }} -m django shell -c
        'import os; from django.db import connection; connection.cursor().execute(os.environ["SQL"])'
      env: {SQL: "${{ params.sql }}"}
  - start: site
  - let:
      admin: "'http://' ~ services.site.addr.http ~ '/admin'"

  - id: editors
    load:
      flow:
        open:
          - id: login_form
            http: ${{ admin }}/login/
            parse: &csrf {regex: 'name="csrfmiddlewaretoken" value="(?P<token>\w+)"'}
          - http:
              url: ${{ admin }}/login/
              form:
                username: ada
                password: ${{ params.password }}
                csrfmiddlewaretoken: ${{ login_form.value[0].token }}
              ok: 302 # a form that Django turns down comes back with 200
        steps:
          - id: add_form
            http: {url: "${{ admin }}/auth/group/add/", ok: 200} # without a session it is a redirect
            parse: *csrf
          - sleep: {from: 10ms, to: 50ms}
          - id: create
            http:
              url: ${{ admin }}/auth/group/add/
              form:
                name: ${{ op.uuid }}
                _continue: 1 # redirect to the new group's own page
                csrfmiddlewaretoken: ${{ add_form.value[0].token }}
              ok: 302
          - id: read
            http: {url: "${{ create.headers.location }}", ok: 200}
            parse: {regex: '<input type="text" name="name" value="(?P<name>[^"]*)"'}
            expect: {name: same_name, that: "value[0].name == op.uuid"}
      concurrency: ${{ params.users }}
      count: ${{ params.journeys }}
      request_timeout: 30s

  - id: stored
    scrape:
      command: >-
        ${{ run.python }} -m django shell --verbosity 0 -c
        'import json; from django.contrib.auth.models import Group; from django.contrib.sessions.models import Session;
        print(json.dumps({"groups": Group.objects.count(), "sessions": Session.objects.count()}))'
      parse: json
      request_timeout: 60s
  - assert:
      - {name: every journey ended well, that: editors.ok == params.journeys}
      - {name: Django has each group that it acknowledged, that: stored.value.groups == editors.by_name.create.ok}
      - {name: each user logged in once, that: stored.value.sessions == params.users}
  - record:
      groups: stored.value.groups
      create_p50_ms: editors.by_name.create.latency_ms.p50
      read_p50_ms: editors.by_name.read.latency_ms.p50
