package org.loadfuse.link;

import java.io.IOException;
import java.nio.ByteBuffer;

/** Python's one live entrance. Python implements it through JPype; a child process reaches it by pipe. */
public interface Evaluator {
    /**
     * Hands over one message and waits for the reply, both JSON.
     *
     * @param records a direct buffer of records, valid only during the call
     */
    String exchange(String message, ByteBuffer records) throws IOException;
}
