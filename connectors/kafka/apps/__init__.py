"""What an app keeps in Kafka: its topics, its settings and its partitions' state."""
