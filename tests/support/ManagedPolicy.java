import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Forbids topic settings as managed services do. The start of a topic's name chooses the service. */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        String topic = request.topic();
        request.configs().forEach((key, value) -> {
            if (topic.startsWith("confluent") && confluentForbids(key, value)) {
                throw new PolicyViolationException("Config property '" + key + "' may not be " + value);
            }
            if (topic.startsWith("serverless") && !key.matches("cleanup.policy|retention.*|max.message.bytes")) {
                throw new PolicyViolationException("Invalid config specified");
            }
            if (topic.startsWith("expiring") && key.equals("retention.ms") && value.equals("-1")) {
                throw new PolicyViolationException("Retention is at most 90 days");
            }
        });
    }

    private static boolean confluentForbids(String key, String value) {
        return switch (key) {
            case "segment.bytes" -> Long.parseLong(value) < 52_428_800;
            case "segment.ms" -> Long.parseLong(value) < 14_400_000;
            case "min.insync.replicas" -> Long.parseLong(value) > 2;
            default -> key.equals("unclean.leader.election.enable");
        };
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
