import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { KEY, hosted } from './support/hosted.mjs';
import { site } from './support/site.mjs';
import { until } from './support/world.mjs';

const BEAT = 'POST /vibe-qa/ws-url';

test('a tunnel is back within 10 s of the relay, the service or the browser being killed, and silent meanwhile', async (t) => {
  const { world, service, tunnels, servers, browsers } = await hosted(t);
  const web = await site(t, { '/': '<h1>Reached</h1>' });
  const child = world.spawn(['--api', '-p', '1', 'tunnel', '-s', 'my-name']);
  const isBack = async (after) => {
    const [since, before] = [Date.now(), service.to(BEAT).length];
    const { body } = await until(() => service.to(BEAT)[before], 10);
    assert.equal(await tunnels.read(body.ws_url, web.url), 'Reached', after);
    t.diagnostic(`back ${Date.now() - since} ms after ${after}`);
    return body.ws_url;
  };
  const url = await isBack('the start');
  assert.match(url, /^ws:\/\/my-name\.lt\.test\/[0-9a-f]{32}$/);

  await tunnels.stop();
  await until(() => /tunnel is down/.test(child.out));
  const beats = service.to(BEAT).length;
  await sleep(5500);
  assert.equal(service.to(BEAT).length, beats);
  await tunnels.start();
  await isBack('the relay');

  service.stop();
  await until(() => /heartbeat failed: .*unavailable/.test(child.out));
  await service.start();
  await isBack('the service');

  for (const [name, found] of [
    ['the browser', browsers],
    ['the Playwright server', servers],
  ]) {
    const downs = child.out.match(/tunnel is down/g).length;
    for (const { pid } of found()) process.kill(pid, 'SIGKILL');
    await until(() => child.out.match(/tunnel is down/g).length > downs, 3);
    assert.equal(await isBack(name), url);
  }

  child.kill('SIGINT');
  const { code, text } = await child.done;
  assert.deepEqual([code, servers(), browsers()], [0, [], []], text);
  assert.match(
    text,
    /key from the environment[^]*up at http:\/\/my-name\.lt\.test\n.*Heartbeat 1: registered[^]*Stopping/,
  );
  assert.ok(!text.includes(KEY) && !text.includes(new URL(url).pathname));
});

test('heartbeats come every 5 s and never overlap', async (t) => {
  const { world, service } = await hosted(t);
  let [open, most] = [0, 0];
  service.overrides[BEAT] = async () => {
    most = Math.max(most, ++open);
    await sleep(service.to(BEAT).length === 2 ? 3500 : 0);
    open--;
  };
  world.spawn(['tunnel']);
  const [first, second, third] = (await until(() => service.to(BEAT)[2] && service.to(BEAT))).map(({ at }) => at);
  assert.ok(
    most === 1 && second - first > 4500 && third - second > 4500,
    `${most}: ${second - first}, ${third - second}`,
  );
});

test('a start that fails says why, exits with 1, and leaves nothing running', async (t) => {
  const { world, service, servers } = await hosted(t);
  const relay = await site(t, {
    '/taken': (_, reply) => reply.writeHead(409).end('{"message": "That name is in use"}'),
    '/nonsense': (_, reply) => reply.end('{"url": "http://a.test", "port": "none"}'),
    '/walled': (_, reply) => reply.end('{"url": "http://a.test", "port": 9}'),
  });
  service.overrides[BEAT] = (send) => send(400, { message: 'No such organisation' });
  for (const [args, env, problem] of [
    [[], { QA_USE_API_KEY: '' }, /set QA_USE_API_KEY/],
    [[], { QA_USE_API_KEY: 'refused' }, /refused the API key/],
    [[], {}, /No such organisation/],
    [['-s', 'taken'], { TUNNEL_HOST: relay.url }, /That name is in use/],
    [['-s', 'nonsense'], { TUNNEL_HOST: relay.url }, /not a lease/],
    [['-s', 'walled'], { TUNNEL_HOST: relay.url }, /port 9 cannot be reached/],
    [['--visible'], { QA_USE_FORCE_HEADLESS: '1' }, /no window/],
  ]) {
    const { code, err } = await world.cli(['tunnel', ...args], env);
    assert.ok(code === 1 && problem.test(err), `${code}: ${err}`);
    assert.deepEqual(servers(), []);
  }
  assert.equal(relay.requests.filter(({ url }) => url.startsWith('/taken')).length, 1);
});

test("a relay's password goes to the service and nowhere else, and a client of another version is explained", async (t) => {
  const { world, service } = await hosted(t);
  const sockets = [];
  const pool = net.createServer((socket) => sockets.push(socket.on('error', () => {}))).listen(0, '127.0.0.1');
  await once(pool, 'listening');
  t.after(() => pool.close());
  const lease = {
    id: 'name',
    url: 'https://hi:relay-password@name.lt.test',
    port: pool.address().port,
    max_conn_count: 2,
  };
  const relay = await site(t, { '/name': (_, reply) => reply.end(JSON.stringify(lease)) });
  const child = world.spawn(['tunnel', '-s', 'name'], { TUNNEL_HOST: relay.url });
  const {
    body: { ws_url },
  } = await until(() => service.to(BEAT)[0]);
  assert.match(ws_url, /^wss:\/\/hi:relay-password@name\.lt\.test\/\w{32}$/);
  assert.equal(relay.requests[0].url, '/name?username=hi');

  // The relay may use the very first connection.
  const [socket] = sockets;
  socket.write(
    `GET ${new URL(ws_url).pathname} HTTP/1.1\r\nHost: name.lt.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nUser-Agent: Playwright/1.67.0\r\n\r\n`,
  );
  assert.match(String(await once(socket, 'data')), /^HTTP\/1\.1 428/);
  await until(() => /1\.58[^]*1\.67[^]*hosted\.playwright/.test(child.err));
  assert.doesNotMatch(child.out + child.err, /relay-password/);
});
