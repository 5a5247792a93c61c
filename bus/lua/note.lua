#!lua flags=allow-oom
-- One small write, even when Redis is full.
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
