package testrig;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A JSON object. The JDK has no JSON, and a library could clash with the project's own. */
final class Json extends LinkedHashMap<String, Object> {
    private static final long serialVersionUID = 1;

    /** Takes names and values in turn. */
    static Json of(Object... pairs) {
        Json json = new Json();
        for (int at = 0; at < pairs.length; at += 2) json.put((String) pairs[at], pairs[at + 1]);
        return json;
    }

    static Json parse(String text) {
        return (Json) new Parser(text).value();
    }

    static Json read(File file) throws IOException {
        return parse(textOf(file));
    }

    static String textOf(File file) throws IOException {
        return new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
    }

    void write(File file) throws IOException {
        try (OutputStream out = new FileOutputStream(file)) {
            out.write(line());
        }
    }

    byte[] line() {
        StringBuilder text = new StringBuilder();
        append(text, this);
        return text.append('\n').toString().getBytes(StandardCharsets.UTF_8);
    }

    String text(String name) {
        return (String) get(name);
    }

    long number(String name) {
        return ((Number) getOrDefault(name, 0)).longValue();
    }

    boolean is(String name) {
        return Boolean.TRUE.equals(get(name));
    }

    Json object(String name) {
        return (Json) get(name);
    }

    <T> List<T> list(String name, Class<T> type) {
        List<T> list = new ArrayList<>();
        if (get(name) != null) for (Object item : (Collection<?>) get(name)) list.add(type.cast(item));
        return list;
    }

    private static void append(StringBuilder text, Object value) {
        String comma = "";
        if (value instanceof Map) {
            text.append('{');
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                append(text.append(comma), entry.getKey());
                append(text.append(':'), entry.getValue());
                comma = ",";
            }
            text.append('}');
        } else if (value instanceof Collection) {
            text.append('[');
            for (Object item : (Collection<?>) value) {
                append(text.append(comma), item);
                comma = ",";
            }
            text.append(']');
        } else if (value == null || value instanceof Number || value instanceof Boolean) {
            text.append(value);
        } else {
            text.append('"');
            for (char one : value.toString().toCharArray()) {
                if (one < ' ') text.append(one < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(one));
                else text.append(one == '"' || one == '\\' ? "\\" : "").append(one);
            }
            text.append('"');
        }
    }

    /** Reads only what testrig and this class write, which has no spaces between its parts. */
    private static final class Parser {
        private final String text;
        private int at;

        Parser(String text) {
            this.text = text;
        }

        Object value() {
            if (skip('"')) return string();
            if (skip('{')) {
                Json object = new Json();
                for (; !skip('}'); skip(',')) {
                    String name = (String) value();
                    skip(':');
                    object.put(name, value());
                }
                return object;
            }
            if (skip('[')) {
                List<Object> list = new ArrayList<>();
                for (; !skip(']'); skip(',')) list.add(value());
                return list;
            }
            int start = at;
            while (",]}".indexOf(text.charAt(at)) < 0) at++;
            String word = text.substring(start, at);
            if (word.equals("null")) return null;
            return word.equals("true") || word.equals("false") ? Boolean.valueOf(word) : Double.valueOf(word);
        }

        private boolean skip(char wanted) {
            boolean isThere = text.charAt(at) == wanted;
            if (isThere) at++;
            return isThere;
        }

        private String string() {
            StringBuilder string = new StringBuilder();
            while (!skip('"')) {
                if (!skip('\\')) string.append(text.charAt(at++));
                else if (skip('u')) string.append((char) Integer.parseInt(text.substring(at, at += 4), 16));
                else string.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
            }
            return string.toString();
        }
    }
}
