CREATE TABLE logs (
  logged TIMESTAMP(3), severity STRING, host STRING, service STRING, visitor BIGINT, visit STRING, message STRING,
  WATERMARK FOR logged AS logged - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '$events', $format);
