"""What goes wrong on Kafka, sorted by whether trying again can help."""

import os

from aiokafka import errors

from firsttouch.engine.errors import FirsttouchError


class LiveError(FirsttouchError):
    """The cluster, the topics or the app's stored state do not allow going on."""


class NotAvailable(LiveError):
    """No broker answers, or the input topic is missing. Waiting may help, if services start together."""


class Unreachable(errors.KafkaConnectionError):  # type: ignore[misc]
    """A broker or the token server cannot be used now. Its text is a whole message."""


class Refused(Unreachable):
    """One answers, but does not let us in. That ends a command at its start; a running worker tries again."""


# A fenced aiokafka producer may fail one of its own assertions instead of raising a KafkaError.
TRANSIENT = (errors.KafkaError, OSError, AssertionError)

_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)


def describe(error: BaseException) -> str:
    """The root cause in a line."""
    if isinstance(error, Unreachable):
        return str(error.args[0])
    if isinstance(error, TimeoutError):
        return "the broker did not answer in time"
    if isinstance(error, errors.KafkaConnectionError) and "Unable to bootstrap" in str(error):
        return "no broker can be reached"
    if type(error) is errors.KafkaError and error.__cause__:
        return describe(error.__cause__)
    if isinstance(error, errors.ProducerFenced):
        return "another process took over, or the transaction timed out"
    name, text = type(error).__name__, str(error)
    return text if name in text else f"{name}: {text}".removesuffix(": ")


def os_reason(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)


def is_retriable(error: BaseException) -> bool:
    """Whether a failover can have caused it, as opposed to a setting, a right or a local file."""
    if type(error) is errors.KafkaError:
        return error.__cause__ is None or is_retriable(error.__cause__)
    return isinstance(error, TimeoutError) or (isinstance(error, errors.KafkaError) and error.retriable)


def raise_if_denied(error: BaseException) -> None:
    if isinstance(error, _DENIED) or isinstance(error.__cause__, _DENIED):
        raise LiveError(
            f"the broker denied access ({describe(error)}); docs/kafka-security.md lists the rights needed"
        ) from None
