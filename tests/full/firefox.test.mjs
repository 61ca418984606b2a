// The page tests again, in Firefox over WebDriver.
process.env.TEST_BROWSER = 'firefox';
for (const name of ['acting', 'finding', 'control', 'access']) await import(`../${name}.test.mjs`);
