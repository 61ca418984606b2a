// The global names of `run_code`, and the entry points that the host calls.

const DEFAULT_RETRY_INTERVAL_MS = 200;

/** How many `tryTo` blocks enclose the running code. */
let tolerance = 0;

/** Runs `body` between `enter` and `leave`, whether or not it is async. @param {() => unknown} enter @param {() => unknown} leave @param {() => unknown} body @returns {Promise<unknown>} */
function around(enter, leave, body) {
  enter();
  const before = host.commands();
  let result;
  try {
    result = body();
  } catch (error) {
    leave();
    return Promise.reject(error);
  }
  // A plain arrow that returns its last command has nothing left to do.
  if (result instanceof Promise && (body.constructor !== Function || host.commands() === before)) {
    return result.finally(leave);
  }
  leave();
  return Promise.resolve(result);
}

/** @param {() => unknown} body @returns {Promise<unknown>} */
const tolerating = (body) =>
  around(
    () => tolerance++,
    () => tolerance--,
    body,
  );

/**
 * Runs `body` until it passes, at most `attemptCount` times. The recording keeps the attempt that passed.
 * @param {(attempt: number) => unknown} body @param {number} attemptCount @param {number} intervalMs
 * @returns {Promise<unknown>}
 */
async function retryTo(body, attemptCount = 3, intervalMs = DEFAULT_RETRY_INTERVAL_MS) {
  if (!Number.isInteger(attemptCount) || attemptCount < 1 || !(intervalMs >= 0)) {
    throw new TypeError('retryTo(fn, tries, intervalMs) needs a whole number of tries from 1, and an interval from 0');
  }
  for (let attempt = 1; ; attempt++) {
    const isLast = attempt === attemptCount;
    const start = {
      retry_count: attemptCount - 1,
      interval: intervalMs / 1000,
      is_first: attempt === 1,
      is_last: isLast,
    };
    host.report(JSON.stringify({ attempt_started: start }));
    try {
      const before = host.commands();
      const result = body(attempt);
      // Without an await here, the commands after a `retryTo` that is not awaited stay outside its block.
      const isPending = result instanceof Promise && (body.constructor !== Function || host.commands() === before);
      const value = isPending ? await result : result;
      host.report(JSON.stringify({ attempt_ended: { has_passed: true } }));
      return value;
    } catch (error) {
      host.report(JSON.stringify({ attempt_ended: { has_passed: false } }));
      if (isLast) throw error;
      log(`attempt ${attempt} failed: ${error instanceof Error ? error.message : error}`);
    }
  }
}

/** @param {unknown} value @returns {string} */
function show(value) {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? String(value));
}

/** @param {unknown[]} values */
const log = (...values) => host.log(values.map(show).join(' '));

/** @param {number | null} site The index of the call in the source, where it is known. @returns {object} */
function createActor(site) {
  /** @param {object} _ @param {string | symbol} name */
  const get = (_, name) => {
    if (typeof name !== 'string' || name === 'then' || name === 'toJSON') return undefined;
    if (!Object.hasOwn(COMMANDS, name)) throw new TypeError(host.unknown(name, Object.keys(COMMANDS)));
    return (/** @type {unknown[]} */ ...args) => Promise.resolve(runCommand(name, args, site));
  };
  return new Proxy({}, { get });
}

const actor = createActor(null);
const assert = createAssert(null);

observeGenerators();
Object.assign(globalThis, {
  I: actor,
  assert,
  step: {
    opts: (/** @type {Options} */ given) => new StepOptions(given),
    timeout: (/** @type {number} */ timeout) => new StepOptions({ timeout }),
  },
  secret(/** @type {unknown} */ value) {
    host.report(JSON.stringify({ secret: String(value) }));
    return String(value);
  },
  env: (/** @type {string} */ name) => ENV_MARK + name + ENV_MARK,
  unique: createUniqueValue,
  crypto: { randomUUID: () => reportGenerated('uuid', host.generate('uuid')) },
  URL: SandboxUrl,
  URLSearchParams: SandboxUrlSearchParams,
  within: (/** @type {Locator} */ locator, /** @type {() => unknown} */ body) =>
    around(
      () => scopes.push(lower(locator)),
      () => scopes.pop(),
      body,
    ),
  tryTo: (/** @type {() => unknown} */ body) =>
    tolerating(body).then(
      () => true,
      () => false,
    ),
  retryTo,
  console: { log, info: log, warn: log, error: log, debug: log },
  /** What the host uses, and what ../src/explore/dataflow.rs inserts into the code. */
  rehearse: {
    signatures: () => Object.entries(COMMANDS).map(([name, [parameters]]) => [name, `I.${name}(${parameters})`]),
    /** Returns an `I` or an `assert` that reports its call site. @param {number} site @param {unknown} target */
    atSite(site, target) {
      if (target === actor) return createActor(site);
      return target === assert ? createAssert(site) : target;
    },
    recordOperand,
    /** Compiles the code and checks its commands' names before any of it runs. @param {string} code @returns {Promise<string | undefined>} */
    async run(code) {
      /** @param {string} source */
      const compile = (source) => (0, eval)(`(async () => {${source}\n})`);
      const plainMain = compile(code);
      const bare = code.replace(/"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|\/\/.*|\/\*[^]*?\*\//g, '');
      for (const [, name] of bare.matchAll(/(?<![\w$.])I\.(\w+)\s*\(/g)) Reflect.get(actor, name);
      const instrumented = host.instrument(code);
      const result = await (instrumented === undefined ? plainMain : compile(instrumented))();
      return result === undefined || result === null ? undefined : show(result);
    },
  },
});
