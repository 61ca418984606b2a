// What must be true of a server at rest, and of what it leaves.
import { deepEqual, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { DEADLINE_SECONDS } from './connection.mjs';
import { inhabitants, usage } from './proc.mjs';

const SLOTS = 10;
/** Chromium's spare and utility processes come and go. The latest 10,000 events are kept on purpose. */
const ALLOWED_GROWTH = { fds: 2, processes: 3, mib: 16 };

/** Unlike `until`, it fails with what it last saw. */
async function becomes(look, expected) {
  const end = Date.now() + DEADLINE_SECONDS * 1000;
  while (Date.now() < end && !isDeepStrictEqual(await look(), expected)) await sleep(100);
  deepEqual(await look(), expected);
}

/** The sessions of killed clients end with their TTL. */
export async function comesToRest(connection) {
  const actors = async (isWrong) => (await connection.rest('GET /api/status')).actors.filter(isWrong);
  await becomes(() => actors(({ name, alive }) => alive && ['Execution', 'BrowserSession'].includes(name)), []);
  await becomes(() => connection.rest('GET /api/sessions'), { max: SLOTS, used: 0, sessions: [], tests: [] });
  deepEqual(await actors(({ restarts, crashed }) => restarts || crashed), []);
}

export async function everySlotOpens(connection) {
  const replies = await Promise.all(Array.from({ length: SLOTS }, () => connection.tool('start_browser')));
  await Promise.all(replies.map((reply) => connection.tool('stop_browser', { session: reply.slice(0, 36) })));
}

/** The median of several looks, since sockets and tabs take a moment to close. */
export async function restingUsage(server) {
  const looks = [];
  for (; looks.length < 5; await sleep(200)) looks.push(usage(server));
  return Object.fromEntries(
    Object.keys(ALLOWED_GROWTH).map((key) => [key, looks.map((look) => look[key]).sort((a, b) => a - b)[2]]),
  );
}

export function isFlat(before, after) {
  for (const [key, allowed] of Object.entries(ALLOWED_GROWTH))
    ok(after[key] - before[key] <= allowed, `${key} grew from ${before[key]} to ${after[key]}`);
}

export async function nothingRemains(world) {
  await becomes(() => inhabitants(world), []);
  deepEqual(
    { tmp: fs.readdirSync(world.tmp), announcements: fs.readdirSync(`${world.data}/processes`) },
    { tmp: [], announcements: [] },
  );
}
