# Checks that an endpoint answers with the right status, in time.
steps:
  - {action: http, url: '${url:/health}'}
  - {action: assert, assertion: {type: status, expected: '${status:200}'}}
  - {action: assert, assertion: {type: response_time_under, expected: '${seconds:2}'}}
