define:
  open:
    params: [view]
    steps:
      - {action: navigate, url: '/?token=${env.DASHBOARD_TOKEN}'}
      - {action: click, selector: 'role=navigation[name="Views"] >> role=link[name="${view}"]'}
