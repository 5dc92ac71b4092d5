export const GREETING = 'Welcome to the shop';
export const WARM_UP_MS = 0;
export const PRICES = { rope: 120, harness: 60, chalk: 5 };

export const totalOf = (items) => items.reduce((sum, item) => sum + PRICES[item], 0);

export const routes = {
  '/': () => ({ greeting: GREETING }),
  '/products': () => PRICES,
  '/search': (query) => Object.keys(PRICES).filter((name) => name.includes(query.get('q') ?? '')),
  '/checkout': (query) => ({ total: totalOf(query.getAll('item')) }),
  // Depends on a service that is not always quick to answer.
  '/recommendations': async () => (await fetch(process.env.RECOMMENDER_URL)).json(),
};
