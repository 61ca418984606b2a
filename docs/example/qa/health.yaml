meta: {name: the app is healthy}
tags: [smoke]
steps:
  - {action: http, url: /health.json}
  - {action: assert, assertion: {type: json_path, path: $.status, expected: ok}}
