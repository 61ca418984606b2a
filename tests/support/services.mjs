// Stand-ins for GitHub and Jira, written from their API references.
import { site } from './site.mjs';

export const GITHUB_TOKEN = 'ghp_notARealToken0123456789';
export const JIRA_TOKEN = 'jira-token-0123456789';
export const json = (reply, body, status = 200, headers = {}) =>
  reply.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

/** GitHub Enterprise Server, with pull request 7 in acme/shop.js from `head`. Its pages hold two entries. */
export async function github(
  t,
  { head, sha = '0'.repeat(40), conversation = [], reviews = [], inline = [], resolved = [] },
) {
  const guarded = (answer) => (request, reply, url) => {
    if (request.headers.authorization !== `Bearer ${GITHUB_TOKEN}`)
      return json(reply, { message: 'Bad credentials' }, 401);
    if (!request.headers['user-agent'])
      return json(reply, { message: 'Request forbidden by administrative rules.' }, 403);
    return answer(request, reply, url);
  };
  const paged = (list) =>
    guarded((request, reply, url) => {
      const [all, page] = [list(url), Number(url.searchParams.get('page') ?? 1)];
      const at = (number) => `<http://${request.headers.host}${url.pathname}?page=${number}>`;
      const links = [
        page > 1 && `${at(page - 1)}; rel="prev"`,
        page * 2 < all.length && `${at(page + 1)}; rel="next"`,
      ].filter(Boolean);
      json(reply, all.slice(page * 2 - 2, page * 2), 200, links.length ? { link: links.join(', ') } : {});
    });
  const pull = {
    number: 7,
    title: 'feat: a cart',
    html_url: 'https://github.example/acme/shop.js/pull/7',
    user: { login: 'author' },
    head: { sha },
  };
  const base = '/api/v3/repos/acme/shop.js';
  const web = await site(t, {
    [base]: guarded((_, reply) => json(reply, { full_name: 'acme/shop.js', fork: false })),
    '/api/v3/repos/author/shop.js': guarded((_, reply) =>
      json(reply, { fork: true, parent: { full_name: 'acme/shop.js' } }),
    ),
    '/api/v3/repos/author/shop.js/pulls': paged(() => []),
    [`${base}/pulls`]: paged((url) => (url.searchParams.get('head') === head ? [pull] : [])),
    [`${base}/issues/7/comments`]: paged(() => conversation),
    [`${base}/pulls/7/reviews`]: paged(() => reviews),
    [`${base}/pulls/7/comments`]: paged(() => inline),
    '/api/graphql': guarded((request, reply) => {
      const from = Number(JSON.parse(request.body).variables.after ?? 0);
      const threads = inline
        .filter((it) => !it.in_reply_to_id)
        .map((it) => ({ isResolved: resolved.includes(it.id), comments: { nodes: [{ id: it.node_id }] } }));
      const reviewThreads = {
        nodes: threads.slice(from, from + 2),
        pageInfo: { hasNextPage: from + 2 < threads.length, endCursor: String(from + 2) },
      };
      json(reply, { data: { repository: { pullRequest: { reviewThreads } } } });
    }),
  });
  return { ...web, base, env: { GITHUB_TOKEN, GITHUB_API_URL: `${web.url}/api/v3` } };
}

/** Atlassian's document format. */
export const doc = (...paragraphs) => ({
  type: 'doc',
  version: 1,
  content: paragraphs.map((it) =>
    typeof it === 'string' ? { type: 'paragraph', content: [{ type: 'text', text: it }] } : it,
  ),
});

/** Jira Cloud behind the path that scoped tokens use, with the ticket DEV-12. Its pages hold two comments. */
export async function jira(
  t,
  { description = doc('Acceptance criteria: it adds up'), comments = [], type = 'Story' } = {},
) {
  const guarded = (answer) => (request, reply, url) =>
    request.headers.authorization === `Basic ${btoa(`dev@example.com:${JIRA_TOKEN}`)}`
      ? json(reply, answer(url))
      : json(
          reply,
          { errorMessages: ['Issue does not exist or you do not have permission to see it.'], errors: {} },
          404,
        );
  const issue = '/ex/jira/cloud/rest/api/3/issue/DEV-12';
  const web = await site(t, {
    [issue]: guarded(() => ({
      key: 'DEV-12',
      fields: { summary: 'Show the total', description, status: { name: 'In Progress' }, issuetype: { name: type } },
    })),
    [`${issue}/comment`]: guarded((url) => {
      const startAt = Number(url.searchParams.get('startAt'));
      const page = comments.slice(startAt, startAt + 2).map(([displayName, text]) => ({
        author: { displayName },
        body: doc(text),
        created: '2026-01-17T12:34:00.000+0000',
      }));
      return { startAt, maxResults: 2, total: comments.length, comments: page };
    }),
  });
  return {
    ...web,
    issue,
    env: { JIRA_BASE_URL: `${web.url}/ex/jira/cloud`, JIRA_EMAIL: 'dev@example.com', JIRA_API_TOKEN: JIRA_TOKEN },
  };
}
