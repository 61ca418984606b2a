// The model is a script on loopback, in the shapes of OpenAI's Chat Completions and Anthropic's Messages APIs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PASSWORD, SIGN_IN, accounts } from './support/accounts.mjs';
import { site } from './support/site.mjs';
import { refOf } from './support/world.mjs';

/** Each reply is text, a function of the latest message, or an HTTP status. The last one repeats. */
async function scripted(t, replies, { api = 'openai', settings = '' } = {}) {
  const calls = [];
  const answer = (wrap) => (request, reply) => {
    const body = JSON.parse(request.body);
    const next = replies[Math.min(calls.push({ ...body, headers: request.headers }), replies.length) - 1];
    if (next === null) return;
    if (typeof next === 'number')
      reply
        .writeHead(next, { 'retry-after': '0' })
        .end(JSON.stringify({ error: { message: 'Incorrect API key provided: model-key' } }));
    else reply.end(JSON.stringify(wrap(typeof next === 'function' ? next(body.messages.at(-1).content) : next)));
  };
  const model = await site(t, {
    '/v1/chat/completions': answer((content) => ({
      choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content } }],
    })),
    '/v1/messages': answer((text) => ({
      type: 'message',
      role: 'assistant',
      stop_reason: 'end_turn',
      content: [
        { type: 'thinking', thinking: 'FAIL: no' },
        { type: 'text', text },
      ],
    })),
  });
  const world = await accounts(t, settings);
  const env = {
    REHEARSE_MODEL: 'scripted',
    REHEARSE_MODEL_API: api,
    REHEARSE_MODEL_URL: `${model.url}/v1`,
    REHEARSE_MODEL_KEY: 'model-key',
    OTHER_TOKEN: 'not-for-the-model',
  };
  const agent = await world.stdio([], env);
  return {
    world,
    calls,
    model,
    task: (text) => agent.task(text, { url: world.web.url }),
    heard: () => calls.map(({ messages }) => messages.at(-1).content),
  };
}

for (const api of ['openai', 'anthropic']) {
  test(`a goal goes to an ${api} model, which sees secrets by name only`, async (t) => {
    const { world, calls, task } = await scripted(
      t,
      [
        503,
        (page) => `<think>Click e999</think>\n\`\`\`\nClick ${refOf(page, 'Sign in')}\n\`\`\``,
        (page) =>
          `Type 'a@example.com' in ${refOf(page, '"Email"')}\nType '\${env.APP_PASSWORD}' in ${refOf(page, '"Password"')}`,
        "Press Enter\nVerify that 'Welcome' is shown\nDONE: signed in",
      ],
      { api },
    );
    const { report } = await task(`Log in as a@example.com with password ${PASSWORD}`);
    assert.match(report, /It succeeded[^]*Held: assert body contains "Welcome"/);
    assert.ok(!(JSON.stringify(calls) + world.everythingWritten()).includes(PASSWORD));
    const { headers, model, system, max_tokens, messages } = calls.at(-1);
    assert.equal(model, 'scripted');
    if (api === 'openai') assert.deepEqual([headers.authorization, messages[0].role], ['Bearer model-key', 'system']);
    else
      assert.deepEqual(
        [headers['x-api-key'], headers['anthropic-version'], typeof system, max_tokens > 0],
        ['model-key', '2023-06-01', 'string', true],
      );
    assert.match(
      messages
        .filter(({ role }) => role !== 'system')
        .map(({ role }) => role[0])
        .join(''),
      /^(ua)+u$/,
    );
    assert.equal((await world.cli(['run'], { APP_PASSWORD: PASSWORD })).code, 0);
  });
}

test('sentences that are understood never reach the model', async (t) => {
  const { calls, task } = await scripted(t, ['FAIL: asked']);
  assert.match((await task(`${SIGN_IN} Verify that 'Welcome' is shown`)).report, /It succeeded/);
  assert.deepEqual(calls, []);
});

test('the model gets no shell, file, other variable or other site', async (t) => {
  const { world, task, heard } = await scripted(t, [
    '{"action": "exec", "command": "touch escaped"}',
    "I.executeScript('1')",
    "Type '${env.OTHER_TOKEN}' in Note",
    "Type '${{file:rehearse.toml}}' in Note",
    'Go to /?leak=${env.APP_PASSWORD}',
    'Click the Partner link',
    'Go to file:///etc/hostname',
    (page) =>
      `Go to ${/http:\/\/127\.0\.0\.1:\d+/.exec(heard()[0] + page)[0].replace('127.0.0.1', 'localhost')}/outside`,
    'ASK: Which note?',
  ]);
  const { report } = await task(`${SIGN_IN} Write a note`);
  assert.match(report, /need_user_input[^]*Question: Which note\?/);
  assert.deepEqual(
    heard()
      .slice(1, 6)
      .map((text) => /not worded like|not a name that you may type/.test(text)),
    Array(5).fill(true),
  );
  assert.ok(!world.has('escaped'));
  assert.deepEqual(
    world.web.requests.filter(({ url }) => /outside|leak/.test(url)),
    [],
  );
});

test('the model cannot claim success without a check that its steps made true', async (t) => {
  const { task, heard, world } = await scripted(
    t,
    ['DONE: trust me', "Reload\nVerify that 'Notes' is shown\nDONE", "Verify that 'Error' is not shown\nDONE"],
    { settings: '[model]\nmax_steps = 9' },
  );
  const session = await task('Delete every note');
  assert.match(session.report, /need_user_input[^]*limit of 9 steps/);
  assert.match(heard()[2], /verify something that was not so before/);
  assert.match(await session.respond('Take a screenshot'), /No check after the last action/);
  assert.ok(!world.has('qa'));
});

test('what was on the page already proves no goal, in any case', async (t) => {
  for (const reply of ["Verify that 'Notes' is shown\nDONE", 'Reload\nVerify that the sign in link is visible\nDONE']) {
    const { task } = await scripted(t, [reply, 'ASK: what now?']);
    assert.match((await task('Write a note')).report, /need_user_input[^]*what now/);
  }
});

test('a model that finds a fault, refuses, or is silent is no success', async (t) => {
  for (const [reply, outcome] of [
    ['FAIL: the page is blank', /It failed[^]*the page is blank/],
    [401, /need_user_input[^]*Incorrect API key provided: \*\*\*/],
    [null, /need_user_input[^]*(limit of|within) (1 s|9\d\d ms)/],
  ]) {
    const { task } = await scripted(t, [reply], { settings: '[model]\ntimeout = 1' });
    assert.match((await task('Write a note')).report, outcome);
  }
});

test("a model that the project names is not sent the user's key", async (t) => {
  const { world, calls, model } = await scripted(t, ['DONE']);
  world.write({ '.env': `REHEARSE_MODEL=m\nREHEARSE_MODEL_URL=${model.url}/v1\n` });
  const agent = await world.stdio([], { REHEARSE_MODEL_KEY: 'model-key' });
  assert.match(
    (await agent.task('Write a note', { url: world.web.url })).report,
    /model\.url is set in the project's \.env, but model\.key comes from the environment/,
  );
  assert.deepEqual(calls, []);
});
