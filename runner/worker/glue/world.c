/* Lets the program decide what the library finds beyond its arguments. */

WRAP(rand, int, (void)) { return HOOKS->random(); }
WRAP(random, long, (void)) { return HOOKS->random(); }
WRAP(srand, void, (unsigned seed)) { HOOKS->seed_random(seed); }
WRAP(srandom, void, (unsigned seed)) { HOOKS->seed_random(seed); }
WRAP(getenv, char *, (const char *name)) { return HOOKS->environment(name); }
WRAP(secure_getenv, char *, (const char *name)) { return HOOKS->environment(name); }

/* Entropy only salts hashes, and would make one program take different paths. */
WRAP(arc4random, uint32_t, (void)) { return 0x5a5a5a5a; }
WRAP(arc4random_buf, void, (void *data, size_t n)) { memset(data, 0x5a, n); }
WRAP(getrandom, ssize_t, (void *data, size_t n, unsigned flags)) { return memset(data, 0x5a, n), n; }
WRAP(getentropy, int, (void *data, size_t n)) { return memset(data, 0x5a, n), 0; }
