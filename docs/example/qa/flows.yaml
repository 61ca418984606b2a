# Flows for the other tests to call. A file without `steps` is not run by itself.
define:
  sign_in:
    params: [password]
    steps:
      - {action: navigate, url: /}
      - {action: type, selector: 'role=textbox[name="Name"]', text: gardener}
      - {action: type, selector: 'role=textbox[name="Password"]', text: '${password}'}
      - {action: click, selector: 'role=button[name="Sign in"]'}
