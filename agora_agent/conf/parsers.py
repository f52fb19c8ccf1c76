from agora_agent.conf.types import SettingError as SettingError
