/** `token` is read before each call, so a getter can supply a rotated one. */
export type Credential = { token: string } | { username: string; password: string };

export interface Login {
  credential: Credential;
  authorization: string;
  /** Every form in which a reply could echo it. */
  secrets: string[];
}

/** One credential as it was given, with its newest value and the last one that the API accepted. */
interface Source {
  given: Credential;
  latest: Login;
  accepted?: Login;
}

/** The credentials in order of preference, and which one is in use. */
export class Logins {
  readonly #sources: Source[];
  #current: Login;

  constructor(credentials: Credential[]) {
    this.#sources = credentials.map((given) => ({
      given,
      latest: 'token' in given ? tokenLogin(given.token) : passwordLogin(given.username, given.password),
    }));
    const [first] = this.all;
    if (!first) throw new Error('No IONOS credentials: give a token, or a user name and password');
    this.#current = first;
  }

  /** A rotated token may be incomplete, so the last accepted one stays behind it until it is accepted too. */
  get all(): Login[] {
    return this.#sources.flatMap(({ latest, accepted = latest }) => [...new Set([latest, accepted])]);
  }

  get current(): Login {
    this.#takeRotatedTokens();
    return this.#current;
  }

  noteAccepted(login: Login): void {
    for (const source of this.#sources) if (source.latest === login) source.accepted = login;
  }

  #takeRotatedTokens(): void {
    for (const source of this.#sources) {
      const token = 'token' in source.given ? source.given.token.trim() : undefined;
      if (token === undefined || source.latest.authorization === `Bearer ${token}`) continue;
      source.latest = tokenLogin(token);
      this.#current = this.all[0] ?? source.latest;
    }
  }

  /**
   * After the last comes the first again, since its refusal may have been a passing fault.
   * Calls that were refused together move on by one, not by one each.
   */
  moveOnFrom(refused: Login): void {
    if (refused !== this.current) return;
    this.#current = this.all[(this.all.indexOf(refused) + 1) % this.all.length] ?? refused;
  }
}

function tokenLogin(typed: string): Login {
  const token = typed.trim(); // This takes a byte order mark off too.
  if (token === '') throw new Error('The IONOS token is empty');
  const position = token.search(/[^!-~]|["']/);
  if (position >= 0) {
    throw new Error(
      `The IONOS token has a space, line break, quote or non-ASCII character at position ${position + 1}; copy it again`,
    );
  }
  return { credential: { token }, authorization: `Bearer ${token}`, secrets: [token] };
}

function passwordLogin(typedName: string, password: string): Login {
  const username = typedName.trim();
  if (username === '' || password === '') throw new Error('An IONOS user name and password are both needed');
  if (/[:\p{Cc}]/u.test(username)) throw new Error('The IONOS user name has a colon or a control character');
  const encoded = Buffer.from(`${username}:${password}`).toString('base64');
  return {
    credential: { username, password },
    authorization: `Basic ${encoded}`,
    secrets: [encoded, password],
  };
}
