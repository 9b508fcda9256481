import * as z from 'zod';
import { type ImageId, imageId } from '../ids.ts';
import type { Api } from '../transport/api.ts';
import { amount, type Base, flag, flat, text, texts } from './fields.ts';

export interface Image extends Base<ImageId> {
  location: string;
  public: boolean;
  imageType: string;
  aliases: string[];
  /** V1 or NONE. */
  cloudInit: string;
  /** In GB. */
  size: number;
}

export interface Images {
  list(): Promise<Image[]>;
}

const image: z.ZodType<Image> = flat(
  imageId,
  z
    .object({
      name: text,
      location: text,
      public: flag,
      imageType: text,
      imageAliases: texts,
      cloudInit: text,
      size: amount,
    })
    .transform(({ imageAliases, ...properties }) => ({ ...properties, aliases: imageAliases })),
);

export const images = (api: Api): Images => ({
  list: () => api.listUnpaged('/images', { depth: 1 }, image),
});
