// `assert`, with the methods of Node's and Chai's. Each call is reported to the host, which saves it as a step.

/** @typedef {'equal' | 'includes' | 'match' | 'truthy' | '<' | '<=' | '>' | '>='} Relation */
/** @typedef {{ relation: Relation, isNegated?: boolean, test: (actual: any, expected: any) => unknown }} AssertMethod */

/** @param {unknown} actual @param {unknown} expected @returns {boolean} */
function isDeepEqual(actual, expected) {
  /** @param {string} _ @param {any} value */
  const sortKeys = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return JSON.stringify(actual, sortKeys) === JSON.stringify(expected, sortKeys);
}

/** Each method's names, and the names of its negation. @type {[string, string, Relation, AssertMethod['test']][]} */
const ASSERT_TABLE = [
  ['ok isOk', 'notOk isNotOk', 'truthy', (actual) => actual],
  // eslint-disable-next-line eqeqeq -- assert.equal is loose in Node and in Chai.
  ['equal', 'notEqual', 'equal', (actual, expected) => actual == expected],
  ['strictEqual', 'notStrictEqual', 'equal', Object.is],
  ['deepEqual deepStrictEqual', 'notDeepEqual notDeepStrictEqual', 'equal', isDeepEqual],
  ['match', 'doesNotMatch notMatch', 'match', (actual, pattern) => new RegExp(pattern).test(actual)],
  ['includes include', 'notIncludes notInclude', 'includes', (actual, expected) => actual.includes(expected)],
  ['greaterThan isAbove', '', '>', (actual, expected) => Number(actual) > Number(expected)],
  ['greaterThanOrEqual isAtLeast', '', '>=', (actual, expected) => Number(actual) >= Number(expected)],
  ['lessThan isBelow', '', '<', (actual, expected) => Number(actual) < Number(expected)],
  ['lessThanOrEqual isAtMost', '', '<=', (actual, expected) => Number(actual) <= Number(expected)],
];

/** @type {Map<string, AssertMethod>} */
const ASSERT_METHODS = new Map();
for (const [names, negatedNames, relation, test] of ASSERT_TABLE) {
  for (const name of names.split(' ')) ASSERT_METHODS.set(name, { relation, test });
  for (const name of negatedNames.split(' ').filter(Boolean))
    ASSERT_METHODS.set(name, { relation, test, isNegated: true });
}

/** The operands of the condition that was last evaluated at each call site. @type {Map<number, unknown[]>} */
const conditionOperands = new Map();

/** Stores an operand of the condition of `assert.ok`, and returns it. @template T @param {number} site @param {number} index @param {T} value @returns {T} */
function recordOperand(site, index, value) {
  const operands = conditionOperands.get(site) ?? [];
  operands[index] = value;
  conditionOperands.set(site, operands);
  return value;
}

/** @param {unknown} value @returns {unknown} */
function serializeOperand(value) {
  return value instanceof RegExp ? { regex: value.source, flags: value.flags } : literals(value);
}

/** @param {string} name @param {unknown[]} args @param {number | null} site */
function runAssertion(name, args, site) {
  const method = ASSERT_METHODS.get(name);
  if (!method) throw new TypeError(`there is no assert.${name}; use one of: ${[...ASSERT_METHODS.keys()].join(', ')}`);
  if (collected) throw new TypeError('assert cannot be used inside I.login; use an I.see command');
  const { relation, isNegated = false, test } = method;
  const operandCount = relation === 'truthy' ? 1 : 2;
  const operands = args.slice(0, operandCount);
  if (operands.length < operandCount) throw new TypeError(`assert.${name} needs ${operandCount} values`);
  // A promise is truthy and unequal to everything, so the assertion could pass by mistake.
  const conditionValues = (site !== null && conditionOperands.get(site)) || [];
  if ([...operands, ...conditionValues].some((operand) => operand instanceof Promise)) {
    throw new TypeError(`a value of assert.${name} is a promise; put await before I.grab…`);
  }
  const hasPassed = Boolean(test(operands[0], operands[1])) !== isNegated;
  const shownOperands = (conditionValues.length ? conditionValues : operands).map((operand) =>
    operand instanceof RegExp ? String(operand) : JSON.stringify(operand),
  );
  const message = args[operandCount] === undefined ? '' : `: ${args[operandCount]}`;
  const failure = hasPassed ? null : `assert.${name} failed for ${shownOperands.join(' and ')}${message}`;
  const report = {
    site,
    relation,
    is_negated: isNegated,
    operands: Array.from(relation === 'truthy' ? conditionValues : operands, serializeOperand),
    failure,
    tolerated: tolerance > 0,
  };
  if (site !== null) conditionOperands.delete(site);
  host.report(JSON.stringify({ assertion: report }));
  if (failure) throw Object.assign(new Error(failure), { name: 'AssertionError' });
}

/** @param {number | null} site The index of the call in the source, where it is known. @returns {Function} */
function createAssert(site) {
  return new Proxy((/** @type {unknown[]} */ ...args) => runAssertion('ok', args, site), {
    get(_, name) {
      if (typeof name !== 'string' || name === 'then') return undefined;
      return (/** @type {unknown[]} */ ...args) => runAssertion(name, args, site);
    },
  });
}
