// A web server for fixtures.
import { rejects } from 'node:assert/strict';
import http from 'node:http';
import { after, test } from 'node:test';
import { World } from './world.mjs';

/** A route is HTML, or a request handler. `/slow?ms=N`, `/status/N` and `/hang` always exist. */
export async function site(t, routes = {}) {
  const requests = [];
  const server = http.createServer(async (request, reply) => {
    const url = new URL(request.url, 'http://site');
    request.body = '';
    for await (const chunk of request) request.body += chunk;
    requests.push(request);
    const route = routes[url.pathname];
    if (typeof route === 'function') route(request, reply, url);
    else if (route !== undefined)
      reply.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(`<!doctype html>${route}`);
    else if (url.pathname === '/slow') setTimeout(() => reply.end('done'), Number(url.searchParams.get('ms')));
    else if (url.pathname !== '/hang')
      reply.writeHead(Number(/^\/status\/(\d+)/.exec(url.pathname)?.[1] ?? 404)).end('status page');
  });
  await new Promise((resolve) => {
    server.listen(0, '127.0.0.1', resolve);
  });
  const close = () => {
    server.closeAllConnections();
    server.close();
  };
  t?.after(close);
  const { port } = server.address();
  // `other` is the same server as another site, whose frames run in another process.
  return { url: `http://127.0.0.1:${port}`, other: `http://localhost:${port}`, routes, requests, close };
}

/**
 * Declares tests that each get a fresh session on their own page, in one shared server. TEST_BROWSER picks the browser.
 * One declared with `.devtools` needs what WebDriver lacks, and must end there with an error that says so.
 */
export function pageTests() {
  const shared = { browser: process.env.TEST_BROWSER ?? 'chromium' };
  let serial = 0;
  const ready = (async () => {
    shared.world = new World(null, { 'rehearse.toml': '[run]\nstep_timeout = 2\n' });
    shared.web = await site();
    shared.agent = await shared.world.stdio(['--browser', shared.browser]);
  })();
  after(async () => {
    await ready;
    await shared.world.close();
    shared.web.close();
  });
  const on = (name, html, body) =>
    test(name, async (t) => {
      await ready;
      const route = `/page${serial++}`;
      shared.web.routes[route] = typeof html === 'function' ? html(shared.web) : html;
      const page = await shared.agent.open(shared.web.url + route);
      t.after(page.stop);
      await body(page, shared);
    });
  on.devtools = (name, html, body) =>
    on(name, html, (...args) =>
      shared.browser === 'chromium' ? body(...args) : rejects(body(...args), /driver cannot \w+/),
    );
  return on;
}
