"""Drives a manager with the yarn-api-client package. The argument is its web address."""

import sys

from yarn_api_client import ResourceManager

manager = ResourceManager([sys.argv[1]])
assert manager.cluster_information().data["clusterInfo"]["haState"] == "ACTIVE"
assert manager.cluster_metrics().data["clusterMetrics"]["activeNodes"] == 1
assert manager.cluster_scheduler_queue("default")["capacity"] == 100
[node] = manager.cluster_nodes(states=["RUNNING"]).data["nodes"]["node"]
assert manager.cluster_node(node["id"]).data["node"]["numContainers"] == 0

app = manager.cluster_new_application().data["application-id"]
manager.cluster_submit_application(
    {
        "application-id": app,
        "application-name": "sleeper",
        "am-container-spec": {"commands": {"command": "sleep 600"}},
        "resource": {"memory": 1024, "vCores": 1},
    }
)
[listed] = manager.cluster_applications(states=["ACCEPTED"]).data["apps"]["app"]
assert listed["id"] == app
assert manager.cluster_application(app).data["app"]["name"] == "sleeper"
assert manager.cluster_get_application_queue(app).data["queue"] == "root.default"
assert manager.cluster_get_application_priority(app).data["priority"] == 0
[attempt] = manager.cluster_application_attempts(app).data["appAttempts"]["appAttempt"]
assert manager.cluster_application_attempt_info(app, attempt["appAttemptId"]).data
[count] = manager.cluster_application_statistics(["ACCEPTED"]).data["appStatInfo"][
    "statItem"
]
assert count["count"] == 1

manager.cluster_application_kill(app)
assert manager.cluster_application_state(app).data["state"] == "KILLED"
print("all is well")
