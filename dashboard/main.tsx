import { createRoot } from 'react-dom/client';
import { useKey } from './data/api.ts';
import { useRoute } from './data/route.ts';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';
import './styles/base.css';
import './styles/shell.css';
import './styles/pages.css';
import './styles/run.css';

function Dashboard() {
  const key = useKey();
  const [page, code] = useRoute();
  if (page === 'sign-in') return <SignIn code={code} />;
  return key ? <Shell key={key} /> : <SignIn />;
}

createRoot(document.getElementById('page') as HTMLElement).render(<Dashboard />);
