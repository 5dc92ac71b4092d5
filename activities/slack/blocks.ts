// Other people's text goes only into plain_text, where Slack parses no mention, link or markup.
import type { Button, KnownBlock } from '@slack/web-api';
import { clip } from '../../domain/text.ts';
import type { Post } from './slack.ts';

/** Slack allows 3,000 characters in a section, and about 13,000 in a message. */
const SECTION = 2500;

export const plain = (text: string, most = SECTION) => ({
  type: 'plain_text' as const,
  text: clip(text, most) || ' ',
  emoji: false,
});

export const section = (text: string): KnownBlock => ({ type: 'section', text: plain(text) });

export const button = (label: string, action_id: string, value: string, style?: Button['style']): Button => ({
  type: 'button',
  text: plain(label),
  action_id,
  value,
  style,
});

/** The notification text is mrkdwn, where an at sign before a word may still ping. */
export const notification = (text: string): string =>
  clip(text, 500).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('@', '@\u200b');

export const textPost = (text: string): Post => ({ text: notification(text), blocks: [section(text)] });

/** The one way to ping: member ids from belay.yaml. */
export function mentioning(members: string[], { text, blocks }: Post): Post {
  const mentions = members
    .slice(0, 50)
    .map((member) => `<@${member}>`)
    .join(' ');
  if (!mentions) return { text, blocks };
  return {
    text: `${mentions} ${text}`,
    blocks: [{ type: 'section', text: { type: 'mrkdwn', text: mentions, verbatim: true } }, ...blocks],
  };
}
