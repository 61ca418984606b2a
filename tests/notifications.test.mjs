// Watch mode's notifications, and the services that they go to.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { JUDGE, repository, suite, withRemote } from './support/projects.mjs';
import { jira } from './support/services.mjs';
import { site } from './support/site.mjs';
import { World, until } from './support/world.mjs';

const accept = (_, reply) => reply.end('ok');
const bodies = (web, route) => web.requests.filter(({ url }) => url === route).map(({ body }) => body);

/** Puts a notify-send on the PATH that writes down its arguments. */
function desktop(world) {
  world.write({ '../bin/notify-send': `#!/bin/sh\nprintf '%s\\n' "$@" >> '${world.path('../shown')}'\n` });
  fs.chmodSync(world.path('../bin/notify-send'), 0o755);
  return { PATH: `${world.path('../bin')}:${process.env.PATH}` };
}

async function watch(world, env) {
  const child = world.spawn(['watch', '--port', '0'], env);
  await until(() => child.out.includes('Watching'));
  return child;
}

test('findings and results reach each channel at its level, escaped and redacted', async (t) => {
  const web = await site(t, {
    '/hook': accept,
    '/sub/api/5/envelope/': accept,
    '/batch/': accept,
    '/page': '<div class=environment data-env-name="<!channel> &amp; \\n" data-branch=x>',
  });
  const failing = JUDGE.replaceAll('name="sums"', "name=\"sums '$API_TOKEN' '$PWD'\"");
  const world = repository(
    t,
    suite(
      failing,
      `[notifications]\ninterval = 0\ndesktop = 'warning'\nconsole = 'success'\n[posthog]\nkey = 'phc_key123'\nurl = '${web.url}'`,
    ),
  );
  withRemote(world)('main', { 'other.txt': 'new' });
  const dsn = `${web.url.replace('//', '//sentry-key@')}/sub/5`;
  const env = {
    ...desktop(world),
    ...(await jira(t)).env,
    API_TOKEN: 'sk-very-secret',
    SLACK_WEBHOOK_URL: `${web.url}/hook`,
    REHEARSE_SENTRY_DSN: dsn,
    REHEARSE_ENVIRONMENTS_URL: `${web.url}/page`,
  };
  const child = await watch(world, env);
  const slack = () => bodies(web, '/hook').flatMap((body) => JSON.parse(body).attachments);
  await until(() => slack().length === 3);
  deepEqual(
    slack()
      .map(({ title }) => title)
      .sort(),
    ['Environments', 'Git', 'Jira'],
  );
  await until(() => child.out.includes('Git: 1 commit behind origin/main'));
  ok(slack().some(({ text }) => text === '&lt;!channel&gt; &amp; \\n has x'));

  world.write({ 'sum.js': 'good, again' });
  await until(() => child.out.includes('Tests passed: unit: 1 test passed'));
  for (const text of ['bad', 'worse']) {
    const before = child.out.split('Tests failed').length;
    world.write({ 'sum.js': text });
    await until(() => child.out.split('Tests failed').length > before);
  }
  await until(
    () =>
      bodies(web, '/batch/').join().split('test_execution').length === 4 &&
      bodies(web, '/sub/api/5/envelope/').length === 4 &&
      world.read('../shown').includes('Tests failed'),
  );
  deepEqual(
    slack()
      .slice(3)
      .map(({ title, color }) => [title, color]),
    [['Tests failed', '#ff5252']],
  );

  const sentry = web.requests.findLast(({ url }) => url.includes('envelope'));
  const [header, item, event] = sentry.body
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  match(sentry.headers['x-sentry-auth'], /sentry_version=7.*sentry_key=sentry-key/);
  deepEqual(
    [header.event_id, item.type, event.level, event.logentry.formatted],
    [event.event_id, 'event', 'error', 'Tests failed: unit: 1 test failed: sums *** …'],
  );
  doesNotMatch(bodies(web, '/batch/').join(), /sum|project|unit"?:/);
  doesNotMatch(web.requests.map(({ body }) => body).join() + world.read('../shown'), /sk-very-secret/);
});

test('a dead service delays no test, and a burst is sent as one', async (t) => {
  const web = await site(t, { '/hook': accept });
  const world = new World(t, suite(JUDGE, "[notifications]\nslack = 'success'\ninterval = 3"));
  const child = await watch(world, {
    SLACK_WEBHOOK_URL: `${web.url}/hook`,
    REHEARSE_SENTRY_DSN: `${web.url.replace('//', '//key@')}/5`,
    REHEARSE_ENVIRONMENTS_URL: `${web.url}/hang`,
  });
  web.routes['/api/5/envelope/'] = () => {};
  for (const [at, text] of ['bad', 'good', 'bad', 'good'].entries()) {
    world.write({ 'sum.js': text });
    await until(() => child.out.split(/Tests (?:passed|failed)/).length === at + 2, 8);
  }
  await until(() => bodies(web, '/hook').flatMap((body) => JSON.parse(body).attachments).length === 4);
  ok(bodies(web, '/hook').length < 4);
  doesNotMatch(child.out, /Environments/);
});

test('test-notifications says which channels work, and nothing is sent unless it is configured', async (t) => {
  const web = await site(t, {
    '/hook': accept,
    '/gone': (_, reply) => reply.writeHead(410).end('channel_is_archived'),
    '/page': 'Welcome',
  });
  const world = new World(t, {
    '.env': `SLACK_WEBHOOK_URL=${web.url}/hook\nSENTRY_DSN=${web.url.replace('//', '//key@')}/5`,
  });
  deepEqual(
    await world
      .cli(['test-notifications'])
      .then(({ code, out }) => [code, out.trim().split('\n').length, web.requests.length]),
    [0, 4, 0],
  );

  world.write({
    'test-agent.config.json': {
      notifications: {
        systemNotifications: true,
        consoleOutput: false,
        slack: { webhookUrl: `${web.url}/hook`, channel: '#qa' },
      },
    },
  });
  equal(
    (await world.cli(['test-notifications'], desktop(world))).out,
    'desktop: sent 3 samples\nSlack: sent 2 samples\n',
  );
  equal(JSON.parse(web.requests[0].body).channel, '#qa');
  for (const [route, expected] of [
    ['/gone', /Slack: FAILED, as it answered 410: channel_is_archived/],
    ['/page', /Slack: FAILED/],
  ]) {
    const { code, out } = await world.cli(['test-notifications'], {
      ...desktop(world),
      SLACK_WEBHOOK_URL: web.url + route,
    });
    equal(code, 1);
    match(out, expected);
  }

  let tries = 0;
  web.routes['/hook'] = (_, reply) =>
    tries++ ? reply.end('ok') : reply.writeHead(429, { 'retry-after': '1' }).end('rate_limited');
  web.routes['/api/5/envelope/'] = (_, reply) =>
    reply.writeHead(200, { 'x-sentry-rate-limits': '1:transaction:key, 60:default;error:organization' }).end('{}');
  const { out } = await world.cli(['test-notifications'], {
    ...desktop(world),
    REHEARSE_SENTRY_DSN: `${web.url.replace('//', '//key@')}/5`,
  });
  match(out, /Slack: sent 2 samples\nSentry: FAILED, as it is limiting events/);
  equal(bodies(web, '/api/5/envelope/').length, 1);
});
