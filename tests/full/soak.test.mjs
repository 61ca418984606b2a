// The long soak test, with a new seed each time.
import { randomInt } from 'node:crypto';
import { test } from 'node:test';
import { soak } from '../soak/soak.mjs';

test('1,000 runs and 500 sessions from 20 clients, with every kind of fault', { timeout: 420_000 }, (t) =>
  soak(t, {
    seed: randomInt(2 ** 32),
    stages: [
      {
        name: 'crashes',
        runs: 250,
        sessions: 125,
        faults: { server: 3, 'server on a full disk': 1, 'full disk': 1, tab: 8, browser: 3, client: 12, relay: 1 },
      },
      { name: 'warm-up', runs: 250, sessions: 125, faults: { tab: 8, browser: 3, client: 12, relay: 1 } },
      {
        name: 'long life',
        runs: 500,
        sessions: 250,
        faults: { 'full disk': 2, tab: 16, browser: 6, client: 24, relay: 2 },
      },
    ],
  }),
);
