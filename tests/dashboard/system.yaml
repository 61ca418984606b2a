meta: {name: 'the watcher, settings and the log'}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: System}}
steps:
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Actors"]', expected: SessionRegistry}}
  - {action: assert, assertion: {type: element_text_matches, selector: 'role=region[name="Machine"]', expected: '\d GiB'}}
  - {action: click, selector: 'role=region[name="Watcher"] >> role=button[name="Start"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Watcher"]', expected: watching}}

  - {action: click, selector: 'role=link[name="Settings"]'}
  - {action: type, selector: 'label="run.step_timeout"', text: soon}
  - {action: press, key: Tab}
  - {action: assert, assertion: {type: element_contains_text, selector: .field .error, expected: not the kind of value}}
  - {action: type, selector: 'label="run.step_timeout"', text: '7'}
  - {action: press, key: Tab}
  - {action: assert, assertion: {type: element_contains_text, selector: .field .success, expected: Saved and applied}}
  - {action: type, selector: 'label="sessions.max"', text: '3'}
  - {action: press, key: Tab}
  - {action: assert, assertion: {type: element_visible, selector: 'text="restart to apply"'}}

  - {action: click, selector: 'role=link[name="Logs"]'}
  - {action: select, selector: 'label="Component"', label: settings}
  - {action: type, selector: 'label="Search the log"', text: sessions.max}
  - {action: assert, assertion: {type: element_count, selector: .entry, expected: 1}}
