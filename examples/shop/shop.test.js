import assert from 'node:assert/strict';
import { test } from 'node:test';
import { totalOf } from './shop.js';

test('adds up a basket', () => assert.equal(totalOf(['rope', 'chalk']), 125));
