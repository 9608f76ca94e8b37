# Fuzzes the library in callsmith.toml in scheduled pipelines, and replays what they found on each
# merge request. Set the variable CALLSMITH_GIT to the address of callsmith's repository, and turn
# off "Use separate caches for protected branches", so that merge requests see the campaign.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "merge_request_event"

default:
  image: rust:1.95-trixie
  before_script:
    - apt-get update && apt-get install --yes clang libclang-dev libclang-rt-dev lld
    - export PATH="$CI_PROJECT_DIR/.tools/bin:$PATH"

.campaign: &campaign
  key: callsmith-campaign
  paths: [callsmith-out]

install:
  stage: build
  cache:
    key: callsmith-program-1 # Change this to upgrade.
    paths: [.tools]
  script:
    - test -x .tools/bin/callsmith || cargo install --locked --root .tools --git "$CALLSMITH_GIT" callsmith
  artifacts:
    paths: [.tools]

replay:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  cache:
    <<: *campaign
    policy: pull
  script:
    - callsmith replay --junit junit.xml
  artifacts:
    when: always
    paths: [callsmith-out/findings]
    reports:
      junit: junit.xml

fuzz:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel: 4
  timeout: 90m
  cache:
    <<: *campaign
    policy: pull
  script:
    - rm -f callsmith-out/report.json # Last night's must not stand in for a run that dies.
    # A bug (exit code 1) is for the next job to report.
    - callsmith fuzz --time 1h --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" || test $? = 1
    - rm -rf callsmith-out/cache
    - mkdir parts && mv callsmith-out "parts/$CI_NODE_INDEX"
  artifacts:
    paths: [parts]

merge:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  cache:
    <<: *campaign
    policy: push
    when: always
  script:
    - callsmith merge parts/* --junit junit.xml
  after_script:
    - .tools/bin/callsmith report
  artifacts:
    when: always
    paths: [callsmith-out]
    reports:
      junit: junit.xml
