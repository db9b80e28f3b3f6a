"""The manual's commands that build something. test_install.py and test_wheel.py run those that install."""

import re
import shutil
from pathlib import Path

import confluent_kafka
from driver import unless_sanitized
from pages import blocks, paste, quote

pytestmark = unless_sanitized("it makes a build of its own")


def test_the_readmes_demo_builds_and_tells_of_four_listings(checkout):
    demo, _ = blocks("README.md", "sh")[0].splitlines()
    ends = re.findall(r'(?m)^L-\d ".*" (did not wait|waited|was woken|timed out)', paste(demo, checkout))
    assert ends == ["did not wait", "waited", "was woken", "timed out"]


def test_a_build_takes_another_librdkafka(checkout, tmp_path):
    other = shutil.copytree(
        Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs", tmp_path / "lib"
    )
    (library,) = other.glob("librdkafka-*")
    (other / "librdkafka.so").symlink_to(library)
    command = quote("kafka", "TIDEGATE_RDKAFKA")

    # Debian 12's is too old.
    debians = command.replace("/usr/local/lib", "$(pkgconf --variable libdir rdkafka)")
    assert "version 2.6.1" in " ".join(paste(f"! {{ {debians} }} 2>&1", checkout).split())

    paste(command.replace("/usr/local/lib", str(other)), checkout)
    assert f"=> {library} " in paste("ldd build/tidegate", checkout)
    decisions = paste("build/tidegate replay examples/marketplace/pipeline.toml", checkout)
    assert len(decisions.splitlines()) == 4


def test_rewriting_the_transcripts_mends_one_that_fails(checkout):
    check, rewrite = quote("architecture", "TIDEGATE_REWRITE").splitlines()
    paste(f"scripts/build all\n{check}", checkout)
    transcript = checkout / "tests/actors/transcripts/late/own-log.txt"
    right = transcript.read_text()
    transcript.write_text(right.replace("decided pay/o1", "decided pay/another"))
    assert "pay/another" in paste(f"! {check}", checkout)
    paste(rewrite, checkout)
    assert transcript.read_text() == right
