package flott;

import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.TaskInfoImpl;
import org.apache.flink.api.common.externalresource.ExternalResourceInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.functions.FunctionContext;

/** What a function is given when it is opened. Its metrics are kept by no one. */
final class TaskContext extends FunctionContext {
    private final Map<String, String> parameters;
    private final TaskInfo task;

    TaskContext(String name, Configuration settings, int subtask, int subtasks) {
        super(null, Thread.currentThread().getContextClassLoader(), null);
        parameters = settings.getOptional(PipelineOptions.GLOBAL_JOB_PARAMETERS).orElse(Map.of());
        task = new TaskInfoImpl(name, Math.max(subtasks, 128), subtask, subtasks, 0);
    }

    @Override
    public String getJobParameter(String key, String defaultValue) {
        return parameters.getOrDefault(key, defaultValue);
    }

    @Override
    public TaskInfo getTaskInfo() {
        return task;
    }

    @Override
    public Set<ExternalResourceInfo> getExternalResourceInfos(String resourceName) {
        return Set.of();
    }

    @Override
    public MetricGroup getMetricGroup() {
        return new UnregisteredMetricsGroup();
    }
}
