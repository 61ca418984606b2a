// Swagger UI, a single-page React application, over a small API of notes, and one user's way through it.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { text as read } from 'node:stream/consumers';

const KEY = 'correct-horse';
/** @type {(name: string) => Buffer} */
const dist = (name) => fs.readFileSync(`${import.meta.dirname}/node_modules/swagger-ui-dist/${name}`);

const responses = { 200: { description: 'What was done' } };
// A form, because the editor for a JSON body has no accessible name.
const note = { type: 'object', required: ['title'], properties: { title: { type: 'string' } } };
const spec = {
  openapi: '3.0.3',
  info: { title: 'Notes', version: '1' },
  components: { securitySchemes: { key: { type: 'apiKey', in: 'header', name: 'x-key' } } },
  security: [{ key: [] }],
  paths: {
    '/notes': {
      post: {
        operationId: 'add',
        summary: 'Add a note',
        responses,
        requestBody: { content: { 'application/x-www-form-urlencoded': { schema: note } } },
      },
      delete: {
        operationId: 'remove',
        summary: 'Remove a note',
        responses,
        parameters: [{ name: 'title', in: 'query', required: true, schema: { type: 'string' } }],
      },
    },
  },
};

/** @type {Record<string, [type: string, body: string | Buffer]>} */
const files = {
  '/': [
    'text/html',
    `<!doctype html><html lang=en><meta charset=utf-8><title>Notes</title><link rel=icon href="data:,">
    <link rel=stylesheet href=swagger-ui.css><div id=ui></div><script src=swagger-ui-bundle.js></script>
    <script>SwaggerUIBundle({url:'openapi.json',dom_id:'#ui',validatorUrl:null})</script>`,
  ],
  '/swagger-ui.css': ['text/css', dist('swagger-ui.css')],
  '/swagger-ui-bundle.js': ['text/javascript', dist('swagger-ui-bundle.js')],
  '/openapi.json': ['application/json', JSON.stringify(spec)],
};

/**
 * Starts the page and its API on loopback. `done()` counts the notes that were added and then removed, both with the key.
 * @returns {Promise<import('./apps.mjs').Running>}
 */
export async function start() {
  const notes = new Set();
  let removed = 0;
  const server = http.createServer(async (request, reply) => {
    /** @type {(status: number, type: string, body: string | Buffer) => unknown} */
    const send = (status, type, body) => reply.writeHead(status, { 'content-type': type }).end(body);
    const { pathname, searchParams } = new URL(request.url, 'http://notes');
    if (files[pathname]) return send(200, ...files[pathname]);
    if (request.headers['x-key'] !== KEY) return send(401, 'text/plain', 'Wrong key');
    if (request.method === 'POST') {
      const title = new URLSearchParams(await read(request)).get('title');
      notes.add(title);
      return send(200, 'text/plain', `Added ${title}`);
    }
    const title = searchParams.get('title');
    if (!notes.delete(title)) return send(404, 'text/plain', 'No such note');
    removed++;
    return send(200, 'text/plain', `Removed ${title}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, done: () => removed, stop: () => server.close() };
}

const [add, remove] = ['#operations-default-add', '#operations-default-remove'];

/** @type {import('./apps.mjs').Flow} */
export const flow = (n) => [
  { goto: '/', see: 'Remove a note' },
  { click: '.auth-wrapper .authorize', name: 'Authorize', see: 'Available authorizations' },
  { fill: '#api_key_value', name: 'Value', text: KEY },
  { click: '.auth-btn-wrapper .authorize', name: 'Apply credentials', see: 'Authorized' },
  { click: '.auth-btn-wrapper .btn-done', name: 'Close' },
  { click: `${add} .opblock-summary-control`, name: 'POST /notes', see: 'Try it out' },
  { click: `${add} .try-out__btn`, name: 'Try it out', see: 'Execute' },
  { fill: `${add} input[placeholder=title]`, name: 'title', text: `note${n}` },
  { click: `${add} .execute`, name: 'Execute', see: `Added note${n}` },
  { click: `${add} .opblock-summary-control`, name: 'POST /notes' },
  { click: `${remove} .opblock-summary-control`, name: 'DELETE /notes', see: 'Try it out' },
  { click: `${remove} .try-out__btn`, name: 'Try it out', see: 'Execute' },
  { fill: `${remove} input[placeholder=title]`, name: 'title', text: `note${n}` },
  { click: `${remove} .execute`, name: 'Execute', see: `Removed note${n}` },
];
