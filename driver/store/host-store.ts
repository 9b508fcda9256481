/** docker-machine's store of machines, read and written without docker-machine. */
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { errorCode } from '../../support/errors.ts';
import { listFolder, readText, writeDurably } from '../../support/files.ts';
import { parseJson } from '../../support/json.ts';
import { Machine } from '../machine.ts';
import { nameProblem } from '../options/spec.ts';
import { createRuntime, type Runtime } from '../runtime.ts';

const driverName = 'ionoscloud';
const hostFile = z.looseObject({ DriverName: z.string(), Driver: z.looseObject({}) });

/** What docker-machine would have written, so that it can list, provision and remove the machine too. */
function newHostFile(storePath: string, name: string): object {
  const [certs, folder] = [join(storePath, 'certs'), join(storePath, 'machines', name)];
  return {
    ConfigVersion: 3,
    DriverName: driverName,
    Name: name,
    HostOptions: {
      EngineOptions: { TlsVerify: true, InstallURL: 'https://get.docker.com' },
      SwarmOptions: {},
      AuthOptions: {
        CertDir: certs,
        CaCertPath: join(certs, 'ca.pem'),
        CaPrivateKeyPath: join(certs, 'ca-key.pem'),
        ClientCertPath: join(certs, 'cert.pem'),
        ClientKeyPath: join(certs, 'key.pem'),
        ServerCertPath: join(folder, 'server.pem'),
        ServerKeyPath: join(folder, 'server-key.pem'),
        StorePath: folder,
      },
    },
  };
}

export type StoredMachine = { name: string; machine: Machine } | { name: string; error: Error };

export class HostStore {
  readonly path: string;
  /** Shared by the store's machines, so that those of one account share a client. */
  readonly runtime: Runtime;

  constructor(path: string, runtime: Partial<Runtime> = {}) {
    this.path = path;
    this.runtime = createRuntime(path, runtime);
  }

  /** This driver's machines. One that cannot be read is listed with its error, and hides no other. */
  async list(): Promise<StoredMachine[]> {
    const found: StoredMachine[] = [];
    for (const name of (await listFolder(join(this.path, 'machines'))).filter(
      (entry) => !nameProblem(entry),
    )) {
      try {
        const file = await this.#read(name);
        if (file?.DriverName === driverName) found.push({ name, machine: this.#open(name, file.Driver) });
      } catch (error) {
        if (errorCode(error) !== 'ENOTDIR') found.push({ name, error: error as Error });
      }
    }
    return found;
  }

  /** Undefined when there is no such machine. */
  async load(name: string): Promise<Machine | undefined> {
    const file = await this.#read(name);
    if (file && file.DriverName !== driverName)
      throw new Error(`${name} belongs to the ${file.DriverName} driver`);
    return file && this.#open(name, file.Driver);
  }

  async has(name: string): Promise<boolean> {
    return (await listFolder(this.#folder(name))).length > 0;
  }

  /** Stores a new machine. Of several processes that add one name, one succeeds. */
  async add(machine: Machine): Promise<void> {
    const { name } = machine;
    await mkdir(join(this.path, 'machines'), { recursive: true, mode: 0o700 });
    await mkdir(this.#folder(name), { mode: 0o700 }).catch((error: unknown) => {
      throw errorCode(error) === 'EEXIST' ? new Error(`there is a machine named ${name} already`) : error;
    });
    await this.save(machine).catch(async (error: unknown) => {
      await this.delete(name);
      throw error;
    });
  }

  async save(machine: Machine): Promise<void> {
    const { name } = machine;
    const file = (await this.#read(name)) ?? newHostFile(this.path, name);
    await writeDurably(this.#file(name), JSON.stringify({ ...file, Driver: machine.config() }, null, 4));
  }

  /** Forgets the machine here. The cloud is not touched. */
  async delete(name: string): Promise<void> {
    await rm(this.#folder(name), { recursive: true, force: true });
  }

  #folder(name: string): string {
    const problem = nameProblem(name);
    if (problem) throw new Error(problem);
    return join(this.path, 'machines', name);
  }

  #file(name: string): string {
    return join(this.#folder(name), 'config.json');
  }

  async #read(name: string): Promise<z.infer<typeof hostFile> | undefined> {
    const text = await readText(this.#file(name));
    if (text === undefined) return undefined;
    const file = hostFile.safeParse(parseJson(text)).data;
    if (!file)
      throw new Error(
        `${this.#file(name)} is damaged: it is no valid JSON of a machine. Mend it, or move its folder away and run ionos-machine recover`,
      );
    return file;
  }

  #open(name: string, driver: object): Machine {
    // The store may have been moved or mounted elsewhere since the config was written.
    return Machine.fromConfig({ ...driver, MachineName: name, StorePath: this.path }, this.runtime);
  }
}
