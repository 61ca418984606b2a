// Values that differ in every run. The host learns of each, so that the saved test generates a new one in its place.

/** The random number that was drawn last, until it has been rounded. */
let hasUnroundedRandom = false;

/** @param {string} kind @param {string} value @returns {string} */
function reportGenerated(kind, value) {
  host.report(JSON.stringify({ generated: { kind, value } }));
  return value;
}

/** Reports the usual spellings of a random number or a time. @param {number} number @returns {number} */
function reportNumber(number) {
  for (const radix of [10, 16, 32, 36]) reportGenerated('fragments', number.toString(radix).replace(/^0\./, ''));
  return number;
}

/** @param {unknown} prefix @returns {string} */
function createUniqueValue(prefix = '') {
  return reportGenerated('unique', `${prefix}${host.generate('unique')}`);
}

/** Replaces the sources of time and randomness with ones that report their values. */
function observeGenerators() {
  const { now } = Date;
  const { random } = Math;
  Date.now = () => reportNumber(now());
  for (const name of /** @type {const} */ (['getTime', 'valueOf'])) {
    const getTime = Date.prototype[name];
    Date.prototype[name] = function () {
      const time = getTime.call(this);
      return Math.abs(time - now()) < 60_000 ? reportNumber(time) : time;
    };
  }
  Math.random = () => {
    hasUnroundedRandom = true;
    return reportNumber(random());
  };
  for (const name of /** @type {const} */ (['floor', 'ceil', 'round', 'trunc'])) {
    const round = Math[name];
    Math[name] = (number) => {
      const integer = round(number);
      if (hasUnroundedRandom && integer >= 1000) reportNumber(integer);
      hasUnroundedRandom = false;
      return integer;
    };
  }
}
