package org.loadfuse.link;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.nio.charset.StandardCharsets;

/**
 * The child's end of the pipe. It runs in the Python child's own small JVM, so it uses nothing of JMeter.
 *
 * <p>A request is two lengths, records and a message. A reply is a line that starts with a marker, which tells
 * it from whatever else the child prints.
 */
public final class Relay {
    static final int HEADER_BYTES = 2 * Integer.BYTES;

    private Relay() {
    }

    /** Serves requests until JMeter closes the pipe or dies. */
    public static void serve(Evaluator evaluator, String marker) throws IOException {
        ReadableByteChannel requests = new FileInputStream(FileDescriptor.in).getChannel();
        OutputStream replies = new FileOutputStream(FileDescriptor.out);
        ByteBuffer header = ByteBuffer.allocateDirect(HEADER_BYTES);
        ByteBuffer body = ByteBuffer.allocateDirect(0);
        while (fill(requests, header.clear())) {
            byte[] message = new byte[header.getInt(0)];
            int length = message.length + header.getInt(Integer.BYTES);
            if (body.capacity() < length) {
                body = ByteBuffer.allocateDirect(length + length / 2);
            }
            if (!fill(requests, body.clear().limit(length))) {
                return;
            }
            ByteBuffer records = body.position(length - message.length).get(message).limit(length - message.length)
                    .position(0).slice();
            String reply = evaluator.exchange(new String(message, StandardCharsets.UTF_8), records);
            replies.write(("\n" + marker + reply + "\n").getBytes(StandardCharsets.UTF_8));
        }
    }

    private static boolean fill(ReadableByteChannel channel, ByteBuffer buffer) throws IOException {
        while (buffer.hasRemaining()) {
            if (channel.read(buffer) < 0) {
                return false;
            }
        }
        return true;
    }
}
