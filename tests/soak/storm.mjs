// One stage: the clients share its jobs, and each fault strikes when its turn among them comes.
import { faults } from './faults.mjs';
import { random } from './random.mjs';

const DOOMED_ONE_IN = 5;

function script(stage, tests, choose) {
  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  const doomed = Object.keys(tests).filter((name) => name !== 'sound');
  const job = (test) => ({ test, way: choose.pick(['rest', 'mcp']) });
  return choose.shuffle([
    ...many(stage.runs, (index) => job(index % DOOMED_ONE_IN ? 'sound' : choose.pick(doomed))),
    ...many(stage.sessions, () => job()),
    ...Object.entries(stage.faults).flatMap(([fault, count]) => many(count, () => ({ fault }))),
  ]);
}

export async function storm(rig, stage, seed, signal) {
  const steps = script(stage, rig.app.tests, random(seed, `${stage.name} script`));
  const all = faults(rig, random(seed, `${stage.name} victims`));
  const strike = async (fault) => {
    await all[fault]();
    rig.ledger.count(`faults: ${fault}`);
  };
  // Faults take turns, but none waits for the tunnel, which needs seconds to come back.
  const lanes = { relay: Promise.resolve(), others: Promise.resolve() };
  const errors = [];
  const work = async (client) => {
    for (let step; (step = steps.shift());) {
      const { fault } = step;
      const lane = fault === 'relay' ? 'relay' : 'others';
      if (fault)
        lanes[lane] = lanes[lane].then(() => signal.aborted || strike(fault)).catch((error) => errors.push(error));
      else await client.do(step, signal);
    }
  };
  await Promise.all(rig.clients.map(work));
  await Promise.all(Object.values(lanes));
  if (errors.length) throw errors[0];
}
