package testrig;

import java.util.Collections;
import org.apache.maven.surefire.providerapi.ProviderParameters;
import org.apache.maven.surefire.providerapi.SurefireProvider;
import org.apache.maven.surefire.suite.RunResult;

/** A provider for surefire 2. testrig makes the one for surefire 3 from it, by changing the packages. */
public final class Provider implements SurefireProvider {
    private final ProviderParameters parameters;

    public Provider(ProviderParameters parameters) {
        this.parameters = parameters;
    }

    public Iterable<Class<?>> getSuites() {
        return Collections.emptyList();
    }

    public RunResult invoke(Object testSet) {
        return (RunResult) ForkAgent.invoke(parameters, ProviderParameters.class);
    }

    public void cancel() {}
}
