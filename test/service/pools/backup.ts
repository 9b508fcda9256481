import { asRestored } from '../../../service/pools/index.ts';

/** Returns the way to put the store back as `store restore` does, with the pools stopped. */
export function backUp(site) {
  const [documents, ledgers] = [new Map(site.documents), new Map(site.ledgers.files)];
  return async () => {
    await site.run(site.pools.stop());
    site.documents.clear();
    site.ledgers.files.clear();
    for (const [path, text] of documents)
      site.documents.set(path, JSON.stringify(asRestored(path.split('/')[0], JSON.parse(text))));
    for (const [owner, text] of ledgers) site.ledgers.files.set(owner, text);
  };
}
