meta: {name: 'running, stepping, repairing and looking back'}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: Runs}}
steps:
  - {action: click, selector: 'role=button[name="Run all"]'}
  - {action: assert, assertion: {type: element_visible, selector: '.run .heading .passed'}}
  - {action: assert, assertion: {type: element_text_equals, selector: .run h2, expected: '<img src=x onerror=alert(1)>'}}
  - {action: click, selector: '.steps >> text=navigate'}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="New page"]', expected: Send}}
  - {action: press, key: ArrowDown}
  - {action: assert, assertion: {type: url_contains, expected: step=2}}
  - {action: reload}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Page changes"]', expected: '<b>Sent</b>'}}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Console"]', expected: '<script>alert(2)'}}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Requests"]', expected: /status/200}}
  - {action: assert, assertion: {type: element_visible, selector: '.window img[src^="blob:"]'}}

  - {action: click, selector: 'role=button[name="Step through"]'}
  - {action: click, selector: 'role=button[name="Continue"]'}
  - {action: assert, assertion: {type: element_count, selector: .steps button, expected: 2}}
  - {action: click, selector: 'role=button[name="Stop"]'}
  - {action: assert, assertion: {type: element_visible, selector: '.run .heading .stopped'}}

  - {action: http, url: '${env.APP_URL}/rename'}
  - {action: click, selector: 'role=button[name="Rerun"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: .repair, expected: Send it}}
  - {action: click, selector: 'role=button[name="Accept repair"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: .toast, expected: Repaired 1 locator}}
  - {action: select, selector: 'label="Status"', label: Failed}
  - {action: assert, assertion: {type: element_count, selector: .list .item, expected: 1}}
  - {action: type, selector: 'label="Search runs"', text: nothing like it}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: No run matches}}

  - {action: click, selector: 'role=link[name="Trends"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Pass rate"]', expected: 66.7%}}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Commonest errors"]', expected: nothing matches}}
  - {action: click, selector: 'role=link[name="Ask"]'}
  - {action: click, selector: 'role=button[name="What failed in the last hour?"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: .exchange, expected: 1 run failed in the last hour}}
  - {action: assert, assertion: {type: no_console_errors}}
