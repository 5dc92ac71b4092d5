import { useEffect, useState } from 'react';
import { messageOf } from '../domain/errors.ts';
import { signIn } from './data/api.ts';
import { to } from './data/route.ts';
import icon from './icon.svg';
import { Sentence } from './parts/text.tsx';

/** With `code`, it has come by a one-time link. */
export function SignIn({ code }: { code?: string }) {
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    if (!code) return;
    signIn({ code }).then(
      () => location.replace(to()),
      (error) => setProblem(messageOf(error)),
    );
  }, [code]);
  if (code && !problem) return null;

  const submit = (form: FormData) =>
    signIn({ token: String(form.get('token')) }).then(
      () => void (location.hash.startsWith(to('sign-in')) && location.replace(to())),
      (error) => setProblem(messageOf(error)),
    );
  return (
    <main className="sign-in">
      <form className="panel" action={submit}>
        <h1 className="brand">
          <img src={icon} alt="" /> Sign in to Belay
        </h1>
        <label>
          Personal token
          <input name="token" type="password" autoComplete="current-password" required />
        </label>
        {problem && (
          <p className="bad" role="alert">
            <Sentence text={problem} />
          </p>
        )}
        <button type="submit" className="primary">
          Sign in
        </button>
        <p className="muted">
          Or run <code>belay dashboard</code> for a link that signs you in.
        </p>
      </form>
    </main>
  );
}
