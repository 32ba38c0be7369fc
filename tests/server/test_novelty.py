from prometheus_client.parser import text_string_to_metric_families

from tests.servers import call, serving

TEXTS = ["I was charged twice for my order", "Can you recommend a good book?", "Beethoven sonatas"]


def test_the_server_abstains_on_novel_inputs_and_counts_them(desk_folder):
    with serving(desk_folder) as server:
        for times in 1, 2:
            body = {"input": TEXTS, "max_novelty": 0.95}
            records = [row["topic"] for row in call(server, "/v1/predict", body)[1]["predictions"]]
            assert [record["value"] for record in records] == ["billing", None, None]
            counts = {
                sample.name: sample.value
                for family in text_string_to_metric_families(call(server, "/metrics")[1])
                for sample in family.samples
                if sample.labels == {"task": "topic"}
            }
            assert counts["manyhead_sampled_inputs_total"] == 3 * times
            assert counts["manyhead_novel_inputs_total"] == 2 * times
        assert call(server, "/v1/predict", {"input": TEXTS, "max_novelty": 2})[0] == 400
