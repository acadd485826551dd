import type { PortableMessage } from "@heddle/core"

/** What a definition is given is its own to change or send on, and has only the documented fields. */
export const copyOf = ({ role, text, images }: PortableMessage): PortableMessage => ({
  role,
  text,
  images: images.map((image) => ({ ...image })),
})
