// The checks of GitHub, Jira and the environments, against stand-ins.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import { test } from 'node:test';
import { checked, commit, git, repository } from './support/projects.mjs';
import { GITHUB_TOKEN, JIRA_TOKEN, doc, github, jira, json } from './support/services.mjs';
import { site } from './support/site.mjs';
import { World } from './support/world.mjs';

const LINES = Array.from({ length: 40 }, (_, at) => `line ${at + 1}\n`).join('');

function onBranch(t, branch, remote = 'git@github.example:acme/shop.js.git', files = {}) {
  const world = repository(t, { 'src/cart.js': LINES, 'src/other.js': LINES, ...files });
  git(world, 'checkout', '-qb', branch);
  git(world, 'remote', 'add', 'origin', remote);
  return Object.assign(world, { sha: git(world, 'rev-parse', 'HEAD').trim() });
}

const said = (login, body, day, more) => ({
  user: login && { login, type: 'User' },
  body,
  created_at: `2026-03-0${day}T10:00:00Z`,
  ...more,
});
const reviewed = (login, state, day, body = '') => ({
  user: { login },
  state,
  body,
  submitted_at: `2026-03-0${day}T10:00:00Z`,
});
const on = (sha, id, line, body, more) =>
  said('reviewer', body, 1, {
    id,
    node_id: `PRRC_${id}`,
    path: 'src/cart.js',
    original_commit_id: sha,
    original_line: line,
    line,
    side: 'RIGHT',
    ...more,
  });

test('a pull request from a fork is read whole, and only GitHub settles a comment', async (t) => {
  const world = onBranch(t, 'cart', 'https://github.example/author/shop.js');
  const { sha } = world;
  const hub = await github(t, {
    head: 'author:cart',
    conversation: [
      said('lead', 'Please add a test', 1),
      said('author', 'I will fix it', 2),
      said('tester', 'The address prefix looks odd', 2),
      { ...said('ci[bot]', 'Coverage error', 2), user: { login: 'ci[bot]', type: 'Bot' } },
      said(null, `Maybe this is a bug with ${GITHUB_TOKEN}`, 3),
    ],
    reviews: [
      reviewed('lead', 'CHANGES_REQUESTED', 1),
      reviewed('reviewer', 'CHANGES_REQUESTED', 2, 'Not yet'),
      reviewed('lead', 'APPROVED', 4),
      { user: { login: 'me' }, state: 'PENDING', body: 'Please wait' },
    ],
    inline: [
      on(sha, 1, 5, 'Fix this'),
      on(sha, 2, 5, 'Done', { in_reply_to_id: 1, user: { login: 'author' } }),
      on(sha, 3, 8, 'Why is this here?'),
      on(sha, 4, 30, 'Remove this'),
      on(sha, 5, 5, 'This must go', { path: 'src/other.js' }),
      on('f'.repeat(40), 6, 5, 'Change this'),
      on(sha, 7, 20, 'Please rename'),
    ],
    resolved: [7],
  });
  world.write({ 'src/cart.js': LINES.replace('line 5\n', 'five\n') });
  const agent = await world.stdio(['--tools', 'review'], hub.env);
  const pr = await agent.json('check_github_pr');
  deepEqual(
    [pr.status, pr.pullRequest],
    ['findings', { number: 7, title: 'feat: a cart', url: 'https://github.example/acme/shop.js/pull/7' }],
  );
  deepEqual(pr.summary, {
    actionItems: 1,
    requestedChanges: 7,
    concerns: 1,
    suggestions: 1,
    resolved: 4,
    partiallyResolved: 1,
    unresolved: 5,
    resolutionConfidence: '44%',
  });
  deepEqual(pr.details.concerns, ['@ghost: Maybe this is a bug with ***']);
  equal(pr.findings.length, 7);
  deepEqual(pr.otherComments, ['@tester: The address prefix looks odd']);

  const { resolutions, confidenceMethod } = await agent.json('analyze_pr_resolutions');
  const confidence = (text, all = resolutions) => all.find(({ comment }) => comment.includes(text)).confidence;
  deepEqual(
    ['Fix this', 'Why is', 'Remove this', 'must go', 'Change this', 'rename', 'add a test'].map((text) =>
      confidence(text),
    ),
    ['80%', '50%', '10%', '0%', '0%', '100%', '100%'],
  );
  match(confidenceMethod, /heuristic/);
  equal(
    confidence(
      'Fix this',
      (await agent.json('analyze_pr_resolutions', { changedFiles: ['src/other.js'] })).resolutions,
    ),
    '0%',
  );

  // Another branch is judged by what was pushed, not by this work tree.
  git(world, 'checkout', '-qb', 'elsewhere');
  commit(world);
  equal((await agent.json('check_github_pr')).pullRequest, null);
  git(world, 'config', 'branch.elsewhere.remote', 'origin');
  git(world, 'config', 'branch.elsewhere.merge', 'refs/heads/cart');
  equal((await agent.json('check_github_pr')).pullRequest.number, 7);
  equal((await agent.json('check_github_pr', { branch: 'cart' })).summary.resolved, 3);
});

test('a GitHub that refuses, limits, errs inside a 200 or hangs is unreachable', async (t) => {
  const world = onBranch(t, 'cart', undefined, { 'rehearse.toml': '[checks]\ntimeout = 2' });
  const [hub, stranger] = [await github(t, { head: 'acme:cart' }), await site(t)];
  deepEqual(await checked(world, ['pr'], hub.env).then((it) => [it.status, it.code]), ['clean', 0]);
  match(
    (await checked(world, ['pr'], { ...hub.env, GITHUB_TOKEN: 'expired-token' })).message,
    /refused the credentials: Bad credentials/,
  );

  const [reviews, inAnHour] = [`${hub.base}/pulls/7/reviews`, String(Math.round(Date.now() / 1000) + 3600)];
  for (const [route, answer, expected] of [
    [
      reviews,
      (_, reply) =>
        json(reply, { message: 'API rate limit exceeded' }, 403, {
          'x-ratelimit-remaining': '0',
          'x-ratelimit-reset': inAnHour,
        }),
      /limiting requests; try again in 3[56]\d\d/,
    ],
    [reviews, (_, reply) => json(reply, {}, 429), /try again in 60 s/],
    [reviews, (_, reply) => reply.end(), /something else than its API/],
    [reviews, '<h1>Sign in</h1>', /something else than its API/],
    [reviews, () => {}, /within 2 s/],
    [
      reviews,
      (_, reply) => json(reply, [], 200, { link: `<${stranger.url}/more>; rel="next"` }),
      /not the configured address/,
    ],
    [reviews, (_, reply) => json(reply, {}, 301, { location: stranger.url }), /not the configured address/],
    [
      '/api/graphql',
      (_, reply) => json(reply, { data: null, errors: [{ type: 'RATE_LIMITED', message: 'API rate limit exceeded' }] }),
      /review threads: API rate limit/,
    ],
  ]) {
    const usual = hub.routes[route];
    hub.routes[route] = answer;
    const { status, message, code } = await checked(world, ['pr'], hub.env);
    deepEqual([status, code], ['unreachable', 2]);
    match(message, expected);
    hub.routes[route] = usual;
  }
  equal(stranger.requests.length, 0);

  const usual = hub.routes[reviews];
  hub.routes[reviews] = (_, reply) => {
    hub.routes[reviews] = usual;
    json(reply, {}, 403, { 'retry-after': '1' });
  };
  equal((await checked(world, ['pr'], hub.env)).status, 'clean');
});

test("a host that the project names is not sent the user's token", async (t) => {
  const web = await site(t);
  const world = onBranch(t, 'DEV-12', undefined, {
    'rehearse.toml': `github.url = '${web.url}'\nenvironments.url = '${web.url}'`,
    'test-agent.config.json': { jira: { enabled: true, baseUrl: web.url, apiToken: '${JIRA_API_TOKEN}' } },
  });
  for (const subject of ['pr', 'jira', 'environments']) {
    const { status, message } = await checked(world, [subject], {
      GITHUB_TOKEN,
      JIRA_API_TOKEN: JIRA_TOKEN,
      JENKINS_TOKEN: 'jenkins-token',
    });
    equal(status, 'unreachable');
    match(message, /set both in one place/);
  }
  world.write({ '.env': 'GITHUB_TOKEN=${GITHUB_TOKEN}' });
  match((await checked(world, ['pr'], { GITHUB_TOKEN })).message, /set both in one place/);
  world.write({ '.env': `JIRA_BASE_URL=${web.url}/\${MY_TOKEN}` });
  match((await world.cli(['check', 'jira'], { MY_TOKEN: 'of-the-user' })).err, /JIRA_BASE_URL.*cannot hold a secret/);
  world.write({ '.env': '' });
  equal(web.requests.length, 0);
  await checked(world, ['jira'], { JIRA_BASE_URL: web.url, JIRA_API_TOKEN: JIRA_TOKEN });
  deepEqual(
    [web.requests[0].headers.authorization, web.requests[0].url.slice(0, 24)],
    [`Bearer ${JIRA_TOKEN}`, '/rest/api/2/issue/DEV-12'],
  );
});

test("a ticket's missing requirements and open requests", async (t) => {
  const world = onBranch(t, 'utf-8/dev-12-total');
  const list = {
    type: 'bulletList',
    content: [
      {
        type: 'listItem',
        content: [
          {
            type: 'paragraph',
            content: [
              { type: 'text', text: 'Ask ' },
              { type: 'mention', attrs: { id: '1', text: '@lead' } },
              { type: 'hardBreak' },
              { type: 'text', text: 'first', marks: [{ type: 'strong' }] },
            ],
          },
        ],
      },
    ],
  };
  const comments = [
    ['Lead', 'Please round it'],
    ['Tester', 'Please label it'],
    ['Dev', 'Done, I made the change'],
    ['Tester', 'The prefix is exchanged'],
    ['Dev', 'Nothing done on the rest'],
  ];
  const tickets = await jira(t, { description: doc('The total', list), comments });
  const found = await checked(world, ['jira'], tickets.env);
  deepEqual(found.issues, [
    'DEV-12 has no requirements or acceptance criteria',
    'Open request from Lead: Please round it',
  ]);
  deepEqual(
    [found.code, found.ticket.description, found.ticket.status, found.ticket.comments.length],
    [1, 'The total\nAsk @lead\nfirst', 'In Progress', 5],
  );
  deepEqual((await checked(world, ['jira'], (await jira(t, { description: null })).env)).issues, [
    'DEV-12 has no description',
  ]);

  git(world, 'checkout', '-q', 'main');
  const { env, routes, issue } = await jira(t);
  match((await checked(world, ['jira'], env)).findings[0], /no ticket key/);
  equal((await checked(world, ['jira', 'dev-12'], env)).status, 'clean');
  match((await checked(world, ['jira', '../../myself'], env)).message, /not a key/);
  match(
    (await checked(world, ['jira', 'DEV-12'], { ...env, JIRA_API_TOKEN: 'expired-token' })).message,
    /does not show it to these credentials/,
  );
  for (const [answer, expected] of [
    [(_, reply) => json(reply, {}, 429, { 'retry-after': '90' }), /try again in 90 s/],
    [(_, reply) => json(reply, {}), /something else/],
  ]) {
    routes[`${issue}/comment`] = answer;
    match((await checked(world, ['jira', 'DEV-12'], env)).message, expected);
  }
});

test('both forms of the environments page, behind a password', async (t) => {
  const blocks = `<div class="card environment" data-env-name="staging" data-branch="origin/feature/a&amp;b" data-status="up"><a href="/x">x</a><a href="https://staging.example">open</a> Build <b>#42</b></div>
    <div class=environment data-env-name=prod data-branch=main></div><div class=environment data-env-name=old data-branch=gone data-status=down></div>`;
  const web = await site(t, {
    '/blocks': (request, reply) =>
      request.headers.authorization === `Basic ${btoa('ci:jenkins-token')}`
        ? reply.end(blocks)
        : reply.writeHead(401).end(),
    '/rows': '<table><tr class="deployment"><td>qa<td>fix-1<td>Running<tr><td>Total<td>3<td></table>',
    '/table':
      '<table><tr><th>Environment<th>Status<th>Branch<tr><td>qa<td>stopped<td>fix-1<tr><td>prod<td>running<td>master</table>',
    '/numbered':
      '<table><tr><th>#<th>Name<th>Git branch<th>Status<tr><td>1<td>test environment<td>main<td>up<tr><td>2<td>staging<td>cart<td>up</table>',
    '/login': '<form><input name=user></form>',
    '/deep': '<div>'.repeat(60_000),
  });
  const world = new World(t);
  const check = (page, env) => checked(world, ['environments'], { REHEARSE_ENVIRONMENTS_URL: web.url + page, ...env });
  const found = await check('/blocks', { JENKINS_USER: 'ci', JENKINS_TOKEN: 'jenkins-token' });
  deepEqual(found.nonMasterEnvironments, [
    { name: 'staging', branch: 'feature/a&b', status: 'up', url: 'https://staging.example', buildNumber: '42' },
  ]);
  deepEqual([found.allEnvironments.length, found.warnings], [3, 'staging has feature/a&b']);
  deepEqual((await check('/rows')).allEnvironments, [{ name: 'qa', branch: 'fix-1', status: 'up' }]);
  equal((await check('/numbered')).warnings, 'staging has cart');
  equal((await check('/table')).status, 'clean');
  for (const [page, expected] of [
    ['/blocks', /refused the credentials/],
    ['/login', /lists no environment/],
    ['/status/500', /500/],
    ['/deep', /limit/],
  ]) {
    const { status, message } = await check(page);
    ok(status === 'unreachable' && expected.test(message), message);
    doesNotMatch(message, /jenkins-token/);
  }
});
