import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeEach, expect, test } from 'vitest';
import { readReports } from '../../activities/junit/reports.ts';

const SAMPLES = fileURLToPath(new URL('../../../shared/data/junit', import.meta.url));

/** Distinct tests that passed, failed and were skipped, counted with a separate XML parser. */
const EXPECTED = {
  'catch2_report.xml': [0, 1, 0],
  'container-structure_test.xml': [3, 0, 0],
  'cunit_testEmpty.xml': [0, 0, 0],
  'cunit_testFailure.xml': [3, 1, 0],
  'issues_testDisabled.xml': [6, 6, 10],
  'issues_testFailedDisabled.xml': [0, 0, 1],
  'junit-server-test_report.xml': [1, 1, 1],
  'junit-web-test_expected.xml': [4, 1, 1],
  'junit-web-test_expectedRetries.xml': [4, 2, 1],
  'junit_flaky_failure_marathon_junit_report.xml': [1, 0, 0],
  'junit_flaky_failure_mixed_flaky_and_passed.xml': [3, 0, 0],
  'marathon_tests_com.mikepenz.DummyTest3_test_01.xml': [0, 1, 0],
  'marathon_tests_com.mikepenz.DummyTest_test_02_dummy.xml': [1, 0, 0],
  'marathon_tests_com.mikepenz.DummyUtilTest_test_01_dummy.xml': [0, 1, 0],
  'maven_surefire_flaky_surefire-report.xml': [1, 0, 0],
  'mocha_mocha.xml': [1, 0, 0],
  'multiple_failures_test_multiple_errors.xml': [1, 2, 0],
  'multiple_failures_test_multiple_failures.xml': [1, 2, 1],
  'multiple_test_10.xml': [3, 0, 0],
  'multiple_test_11.xml': [2, 1, 0],
  'multiple_test_12.xml': [2, 0, 1],
  'nested_junit.xml': [2, 3, 0],
  'nested_multi-level.xml': [3, 0, 0],
  'nextest_basic.xml': [2, 1, 0],
  'perl_result.xml': [1, 0, 0],
  'python_report.xml': [1, 2, 0],
  'python_report_flaky.xml': [2, 2, 0],
  'tests_email_TEST-action.surefire.report.email.EmailAddressTest.xml': [2, 7, 0],
  'tests_utils_TEST-action.surefire.report.calc.AllOkTest.xml': [1, 0, 0],
  'tests_utils_TEST-action.surefire.report.calc.CalcUtilsTest.xml': [0, 2, 0],
  'tests_utils_TEST-action.surefire.report.calc.StringUtilsTest.xml': [2, 2, 1],
  'xunit_report.xml': [3, 1, 0],
  'xunit_report_fl_on_f.xml': [3, 1, 0],
  '001-report.xml': [2, 1, 2],
  '005-report.xml': [2, 0, 0],
  '008-report.xml': [0, 3, 0],
  '013-report.xml': [2, 3, 0],
  '015-report.xml': [0, 0, 0],
  '021-report.xml': [1, 0, 0],
  '030-report.xml': [8, 9, 0],
  '035-report.xml': [9, 0, 0],
  '100-report.xml': [1, 0, 0],
  '104-report.xml': [0, 1, 0],
  '109-report.xml': [4, 0, 0],
  '112-report.xml': [0, 3, 0],
};

const read = (file) => readReports(SAMPLES, `*/${file}`, new AbortController().signal);

beforeEach(({ skip }) => skip(!existsSync(SAMPLES), 'the public reports are not in ../shared/data/junit'));

test.each(Object.entries(EXPECTED))('%s', async (file, expected) => {
  const { files, tests } = await read(file);
  const count = (outcome) => tests.filter((result) => result.outcome === outcome).length;
  expect(files).toBe(1);
  expect(['passed', 'failed', 'skipped'].map(count)).toEqual(expected);
});

test('no sample is left out', async () => {
  expect((await read('*.xml')).files).toBe(Object.keys(EXPECTED).length);
});

test.each(['maven_surefire_flaky_surefire-report.xml', 'junit_flaky_failure_marathon_junit_report.xml'])(
  '%s passed on retry',
  async (file) => {
    expect((await read(file)).tests).toMatchObject([{ outcome: 'passed', failedAttempts: 1 }]);
  },
);
