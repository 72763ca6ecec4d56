/** Numbers from 0 up to 1, the same for the same seed: a counter, scrambled by MurmurHash3's finalizer. */
export function seededRandom(seed: number): () => number {
  const scramble = (value: number): number => {
    const a = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
    const b = Math.imul(a ^ (a >>> 13), 0xc2b2ae35);
    return (b ^ (b >>> 16)) >>> 0;
  };
  let counter = scramble(seed);
  return () => scramble((counter = (counter + 0x9e3779b9) | 0)) / 2 ** 32;
}
