/* An empty function for tools to trace, and its twin that they leave alone. */
int leaf(int value) { return value; }

__attribute__((no_instrument_function)) int plain_leaf(int value) { return value; }
