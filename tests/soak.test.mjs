// The short soak test. tests/full has the long one.
import { test } from 'node:test';
import { soak } from './soak/soak.mjs';

test('40 runs and 20 sessions from 20 clients, with every kind of fault', { timeout: 180_000 }, (t) =>
  soak(t, {
    seed: 1,
    stages: [
      { name: 'crashes', runs: 16, sessions: 8, faults: { server: 1, 'server on a full disk': 1, relay: 1 } },
      { name: 'warm-up', runs: 8, sessions: 4, faults: {} },
      { name: 'long life', runs: 16, sessions: 8, faults: { tab: 2, browser: 1, client: 3, 'full disk': 1 } },
    ],
  }),
);
