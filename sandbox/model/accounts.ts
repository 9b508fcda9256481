import type { Ids } from './ids.ts';
import { denied, Refusal } from './refusal.ts';

export interface User {
  id: string;
  email: string;
  password: string;
  administrator: boolean;
  contracts: number[];
  /** An opaque token that does not expire. */
  token: string;
}

export interface TokenOptions {
  /** Default: a JWT, as IONOS issues. */
  opaque?: boolean;
  ttlSeconds?: number;
  /** Binds the token of a user with several contracts to one of them. */
  contract?: number;
}

interface Grant {
  userId: string;
  contract?: number;
  expiresAt?: number;
}

export interface AccountState {
  users: User[];
  tokens: [string, Grant][];
}

export const defaultContract = 31_000_001;
const defaultToken = 'sandbox-token';
const longestTtlSeconds = 31_536_000;

const encode = (value: unknown): string => Buffer.from(JSON.stringify(value)).toString('base64url');

export class Accounts {
  readonly users = new Map<string, User>();
  readonly defaultUser: User;
  readonly #tokens: Map<string, Grant>;
  readonly #ids: Ids;
  readonly #now: () => number;

  constructor(ids: Ids, now: () => number, state?: AccountState) {
    this.#ids = ids;
    this.#now = now;
    this.#tokens = new Map(state?.tokens);
    for (const user of state?.users ?? []) this.users.set(user.id, user);
    this.defaultUser =
      state?.users[0] ??
      this.addUser({ email: 'sandbox@example.com', password: 'sandbox-password', token: defaultToken });
  }

  /** An administrator of the default contract, unless told otherwise. Naming a contract makes it exist. */
  addUser(given: Partial<Omit<User, 'id'>> = {}): User {
    const user: User = {
      id: this.#ids.uuid(),
      email: `user${this.users.size}@example.com`,
      password: `password-${this.#ids.hex()}`,
      token: `token-${this.#ids.hex()}`,
      administrator: true,
      contracts: [defaultContract],
      ...given,
    };
    this.users.set(user.id, user);
    this.#tokens.set(user.token, { userId: user.id });
    return user;
  }

  issueToken(user: User = this.defaultUser, options: TokenOptions = {}): string {
    const iat = Math.floor(this.#now() / 1000);
    const exp = iat + (options.ttlSeconds ?? longestTtlSeconds);
    const identity = {
      uuid: user.id,
      contractNumber: options.contract ?? user.contracts[0],
      role: user.administrator ? 'admin' : 'user',
    };
    const kid = this.#ids.uuid();
    const token = options.opaque
      ? `token-${kid}`
      : [{ typ: 'JWT', kid, alg: 'RS256' }, { iss: 'sandbox', iat, exp, identity }, kid]
          .map(encode)
          .join('.');
    this.#tokens.set(token, { userId: user.id, contract: options.contract, expiresAt: exp * 1000 });
    return token;
  }

  revokeToken(token: string): void {
    this.#tokens.delete(token);
  }

  authenticate(headers: Record<string, string>): { user: User; contract: number } {
    const grant = this.#grantFor(headers.authorization ?? '');
    const user = grant && this.users.get(grant.userId);
    if (!user || this.#now() >= (grant.expiresAt ?? Number.POSITIVE_INFINITY)) {
      throw new Refusal(401, '315', 'Unauthorized');
    }
    const allowed = grant.contract === undefined ? user.contracts : [grant.contract];
    const named = headers['x-contract-number'];
    if (named === undefined && allowed.length > 1) {
      throw new Refusal(400, '400', 'A user with several contracts must send X-Contract-Number');
    }
    const contract = Number(named ?? allowed[0]);
    if (!allowed.includes(contract)) throw denied('the credential is not valid for this contract.');
    return { user, contract };
  }

  #grantFor(authorization: string): Grant | undefined {
    if (authorization.startsWith('Bearer ')) return this.#tokens.get(authorization.slice(7));
    if (!authorization.startsWith('Basic ')) return undefined;
    const pair = Buffer.from(authorization.slice(6), 'base64').toString();
    const user = [...this.users.values()].find(({ email, password }) => pair === `${email}:${password}`);
    return user && { userId: user.id };
  }

  snapshot(): AccountState {
    return { users: [...this.users.values()], tokens: [...this.#tokens] };
  }
}
