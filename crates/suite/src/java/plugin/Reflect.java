package testrig;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** Reaches the classes of Maven and surefire by name, as their packages and signatures differ between versions. */
final class Reflect {
    private Reflect() {}

    /** The public method with this name and so many parameters, or null. */
    static Method method(Class<?> type, String name, int parameters) {
        for (Method method : type.getMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == parameters) {
                method.setAccessible(true);
                return method;
            }
        }
        return null;
    }

    /** The first of these methods that the target has. */
    static Method getter(Class<?> type, String... names) throws NoSuchMethodException {
        for (String name : names) if (method(type, name, 0) != null) return method(type, name, 0);
        throw new NoSuchMethodException(type.getName() + "." + names[0]);
    }

    static Object call(Object target, String... names) throws ReflectiveOperationException {
        return getter(target.getClass(), names).invoke(target);
    }

    /** The field with this name, or null. */
    static Field field(Object target, String name) {
        for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (!field.getName().equals(name)) continue;
                field.setAccessible(true);
                return field;
            }
        }
        return null;
    }

    /** A class of surefire's API, which version 3 has moved into the package `api`. */
    static Class<?> surefire(String name) throws ClassNotFoundException {
        try {
            return Class.forName("org.apache.maven.surefire.api." + name);
        } catch (ClassNotFoundException older) {
            return Class.forName("org.apache.maven.surefire." + name);
        }
    }

    /** Where the handler gives null for a boolean or an int, the caller gets false or 0. */
    static Object proxy(InvocationHandler handler, Class<?>... interfaces) {
        return Proxy.newProxyInstance(interfaces[0].getClassLoader(), interfaces, (self, method, arguments) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.getName().equals("equals") ? self == arguments[0] : method.invoke(handler);
            }
            Object result = handler.invoke(self, method, arguments == null ? new Object[0] : arguments);
            if (result == null && method.getReturnType() == boolean.class) return false;
            return result == null && method.getReturnType() == int.class ? (Object) 0 : result;
        });
    }
}
