import type { Image } from "./port.ts"

/** The image types that every model with vision reads. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const
export type ImageType = (typeof IMAGE_TYPES)[number]

export const isImage = (mimeType: string): mimeType is ImageType => IMAGE_TYPES.some((known) => known === mimeType)

/** The images among these URLs that hold their own data. */
export const imagesAt = (urls: ReadonlyArray<string | null | undefined>): ReadonlyArray<Image> =>
  urls.flatMap((url) => {
    const [head, mimeType] = /^data:(image\/[^;,]+);base64,/.exec(url ?? "") ?? []
    return url && head && mimeType ? [{ mimeType, base64: url.slice(head.length) }] : []
  })
