/** Who a credential is, and whether a 404 or an empty list that it gets shows that a resource is gone. */
import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { Cloud, Credential, DatacenterId } from '../../cloud-client/index.ts';
import { parseJson } from '../../support/json.ts';
import type { LedgerData } from '../ledger/format.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';

const tokenClaims = z.object({
  exp: z.number().optional(),
  identity: z
    .object({
      uuid: z.string().optional(),
      contractNumber: z.coerce.string().optional(),
      privileges: z.array(z.string()).optional().catch(undefined),
    })
    .optional(),
});

/** The claims in an IONOS token. The signature is not checked here, so they count only once the API has accepted the token. */
export function claimsOf(credential: Credential): z.infer<typeof tokenClaims> {
  const payload = 'token' in credential ? credential.token.split('.')[1] : undefined;
  return tokenClaims.safeParse(parseJson(Buffer.from(payload ?? '', 'base64url').toString())).data ?? {};
}

/** When the credential that the client now uses expires, in ms. Undefined for a password or an opaque token. */
export function credentialExpiry(cloud: Cloud): number | undefined {
  const { exp } = claimsOf(cloud.credential());
  return exp === undefined ? undefined : exp * 1000;
}

export interface Identity {
  contract?: string;
  user: string;
}

export function identityOf(credential: Credential): Identity {
  if ('username' in credential) return { user: credential.username.toLowerCase() };
  const { identity } = claimsOf(credential);
  const fingerprint = createHash('sha256').update(credential.token).digest('hex').slice(0, 16);
  return { contract: identity?.contractNumber, user: identity?.uuid ?? `token ${fingerprint}` };
}

export async function identify(cloud: Cloud): Promise<Identity> {
  const contracts = await unlessForbidden(cloud.contracts.list());
  // Asked for after the call, which may have moved on to another credential.
  const { contract, user } = identityOf(cloud.credential());
  return { contract: contracts?.[0]?.contractNumber ?? contract, user };
}

/** The credential could not have seen the resource, so its absence proves nothing. */
export class BlindCredentialError extends Error {
  override readonly name: string = 'BlindCredentialError';
}

/** Resolves when a 404 or an empty list means gone. Pass the datacenter for what lives inside one. */
export type AbsenceCheck = (datacenterId?: DatacenterId) => Promise<void>;

export function absenceCheck(cloud: Cloud, maker: LedgerData['account']): AbsenceCheck {
  let trusted: Credential | undefined;
  let sawMakersContract = false;

  return async (datacenterId) => {
    if (trusted === cloud.credential()) return;
    if (datacenterId && (await cloud.datacenters.get(datacenterId))) {
      sawMakersContract = true;
      return;
    }
    const { contract, user } = await identify(cloud);
    if (maker.contract && contract && maker.contract !== contract) {
      throw new BlindCredentialError(
        `the credential belongs to contract ${contract}, but the machine was made in contract ${maker.contract}`,
      );
    }
    const sameContract = maker.contract ? maker.contract === contract : sawMakersContract;
    if (user !== maker.user && !(sameContract && (await cloud.users.canAdminister()))) {
      throw new BlindCredentialError(
        'the credential may be unable to see this machine: use one of the user who made it, or of an administrator of its contract',
      );
    }
    trusted = cloud.credential();
  };
}
